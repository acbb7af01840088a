// Views and batches, against plain formulas.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/config/yaml.hpp"
#include "core/data/idx.hpp"
#include "core/data/loader.hpp"
#include "tests/support/workspace.hpp"

namespace core {
namespace {

using testing::FloatNear;
using testing::Pointwise;

std::vector<View> views(const std::string& operations) {
  Problems problems;
  const std::string text = "data: {train: x}\nmethod: {views: [&v [" + operations + "], *v]}";
  const Settings settings = read_settings(parse_yaml(text, std::make_shared<const Source>(), problems), problems);
  refuse_if_any(problems);
  return settings.views;
}

struct Picture {
  ImageShape shape;
  std::vector<uint8_t> pixels;

  Picture(ImageShape extents, const std::function<int64_t(int64_t y, int64_t x, int64_t channel)>& value)
      : shape(extents) {
    for (int64_t i = 0; i < shape.height * shape.width * shape.channels; ++i) {
      pixels.push_back(static_cast<uint8_t>(
          value(i / shape.channels / shape.width, i / shape.channels % shape.width, i % shape.channels)));
    }
  }

  std::vector<float> view(const std::string& operations, InputFormat format, uint64_t seed = 0) const {
    std::vector<float> out(static_cast<size_t>(format.floats()));
    ViewMaker(views(operations)[0], format).make({pixels.data(), shape}, {seed}, out.data());
    return out;
  }
};

// Every source pixel, weighted by a triangle that is at least one pixel wide to each side.
float reference(const Picture& picture, const Region& region, int64_t size, int64_t y, int64_t x, int64_t channel) {
  const auto weight = [&](double start, double length, int64_t out, int64_t in) {
    const double step = length / static_cast<double>(size);
    const double centre = start + ((static_cast<double>(out) + 0.5) * step);
    return std::max(0.0, 1 - (std::abs(static_cast<double>(in) + 0.5 - centre) / std::max(1.0, step)));
  };
  const auto [height, width, channels] = picture.shape;
  double sum = 0;
  double total = 0;
  for (int64_t i = 0; i < height * width; ++i) {
    const double share =
        weight(region.top, region.height, y, i / width) * weight(region.left, region.width, x, i % width);
    sum += share * picture.pixels[(i * channels) + channel];
    total += share;
  }
  return static_cast<float>(sum / total / 255);
}

TEST(Resize, MatchesThePlainFormulaForAnyRegion) {
  Random random{1};
  const auto up_to = [&](uint64_t most) { return static_cast<int64_t>(1 + (random.next() % most)); };
  for (int round = 0; round < 300; ++round) {
    const Picture picture({up_to(20), up_to(20), up_to(3)}, [&](int64_t, int64_t, int64_t) { return up_to(255); });
    const auto width = static_cast<double>(picture.shape.width);
    const auto height = static_cast<double>(picture.shape.height);
    Region region{0, 0, random.uniform(0.1, width), random.uniform(0.1, height)};
    region.left = random.uniform(0, width - region.width);
    region.top = random.uniform(0, height - region.height);
    const int64_t size = up_to(12);
    const int64_t channels = picture.shape.channels;
    std::vector<float> out(static_cast<size_t>(size * size * channels));
    resize({picture.pixels.data(), picture.shape}, region, size, out.data());
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      ASSERT_NEAR(out[i], reference(picture, region, size, i / channels / size, i / channels % size, i % channels),
                  1e-5)
          << round;
    }
  }
}

TEST(Views, FlipNormaliseAndConvertChannels) {
  const Picture grey({2, 2, 1}, [](int64_t y, int64_t x, int64_t) { return 51 * ((2 * y) + x); });
  EXPECT_THAT(grey.view("flip: {p: 1}, normalize: {mean: 0.2, std: 0.1}", {2, 1}),
              Pointwise(FloatNear(1e-5), {0, -2, 4, 2}));
  EXPECT_THAT(grey.view("normalize: {mean: [0, 0.2], std: 0.2}", {2, 2}),
              Pointwise(FloatNear(1e-5), {0, -1, 1, 0, 2, 1, 3, 2}));
  const Picture colour({2, 2, 3}, [](int64_t, int64_t x, int64_t channel) { return x == channel ? 255 : 0; });
  EXPECT_THAT(colour.view("flip: {p: 1}", {2, 3}), Pointwise(FloatNear(1e-6), {0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0}));
  EXPECT_THAT(colour.view("", {2, 1}), Pointwise(FloatNear(1e-6), {0.299, 0.587, 0.299, 0.587}));
}

TEST(Views, DrawTheirParametersAsConfigured) {
  constexpr int kDraws = 2000;
  const Picture ramp({32, 32, 1}, [](int64_t, int64_t x, int64_t) { return 64 + (2 * x); });
  const ViewMaker crop(views("resized_crop: {scale: [0.3, 0.7], ratio: [1, 1]}, flip: {p: 0.25}")[0], {32, 1});
  const ViewMaker jitter(views("color_jitter: {p: 0.8, brightness: 0.4, contrast: 0.2}")[0], {32, 1});
  std::vector<float> out(size_t{32} * 32);
  std::set<double> areas;
  std::multiset<double> brightness;
  std::set<double> contrast;
  double flips = 0;
  for (uint64_t seed = 0; seed < kDraws; ++seed) {
    crop.make({ramp.pixels.data(), ramp.shape}, {seed}, out.data());
    const double width = (out[20] - out[10]) * 255 / 20;
    areas.insert(width * width);
    flips += width < 0 ? 1 : 0;
    jitter.make({ramp.pixels.data(), ramp.shape}, {seed}, out.data());
    const double factor = (out[0] + out[31]) * 255 / (64 + 126);
    brightness.insert(factor);
    contrast.insert((out[31] - out[0]) * 255 / 62 / factor);
  }
  EXPECT_NEAR(*areas.begin(), 0.3, 0.005);
  EXPECT_NEAR(*areas.rbegin(), 0.7, 0.005);
  EXPECT_NEAR(std::reduce(areas.begin(), areas.end()) / static_cast<double>(areas.size()), 0.5, 0.01);
  EXPECT_NEAR(flips / kDraws, 0.25, 0.03);
  EXPECT_NEAR(*brightness.begin(), 0.6, 0.005);
  EXPECT_NEAR(*brightness.rbegin(), 1.4, 0.005);
  EXPECT_NEAR(
      static_cast<double>(std::distance(brightness.lower_bound(0.9999), brightness.upper_bound(1.0001))) / kDraws, 0.2,
      0.03);
  EXPECT_NEAR(*contrast.begin(), 0.8, 0.005);
  EXPECT_NEAR(*contrast.rbegin(), 1.2, 0.005);
}

using Batches = support::Workspace;

TEST_F(Batches, HoldEachImageOncePerEpochWhateverTheWorkersAndTheFirstStep) {
  const std::unique_ptr<Dataset> data = open_idx(path("train-images-idx3-ubyte"), "");
  const auto take = [&](int64_t first_step, int64_t workers) {
    Loader loader(*data, views("resized_crop, color_jitter"), {8, 3}, {7, 64, 20, first_step, workers});
    std::vector<Batch> batches;
    for (int64_t step = first_step; step <= 6; ++step) batches.push_back(loader.next());
    return batches;
  };
  const std::vector<Batch> all = take(1, 0);
  std::set<int64_t> seen;
  for (size_t step = 0; step < 3; ++step) seen.insert(all[step].indices.begin(), all[step].indices.end());
  EXPECT_EQ(seen.size(), 60);
  EXPECT_NE(all[0].indices, all[3].indices);
  EXPECT_NE(all[0].views[0], all[0].views[1]);
  EXPECT_EQ(all[0].labels[5], all[0].indices[5] % 4);
  const std::vector<Batch> later = take(3, 3);
  for (size_t i = 0; i < later.size(); ++i) EXPECT_EQ(later[i].views, all[i + 2].views);
}

}  // namespace
}  // namespace core

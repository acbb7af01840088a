// Views, against plain formulas.
#include "core/data/views/transform.hpp"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "tests/data/reference.hpp"

namespace core {
namespace {

using reference::distance;
using reference::Picture;
using reference::settings_with;
using testing::DoubleNear;
using testing::Pointwise;
using Kind = Edit::Kind;

View view_of(const std::string& operations) { return settings_with(operations).views[0]; }

Picture made_by(const ViewTransform& transform, const Picture& picture, const ViewParams& params,
                Depth depth = Depth::kU8) {
  const std::string pixels = picture.bytes(depth);
  std::vector<char> out(static_cast<size_t>(transform.bytes()));
  transform.write({{pixels.data(), {picture.height, picture.width, picture.channels, depth}}}, params, out.data());
  const auto [size, channels] = transform.format();
  return Picture::of({out.data(), {size, size, channels, transform.scaling() ? Depth::kU8 : Depth::kF32}});
}

Picture view(const Picture& picture, const std::string& operations, InputFormat format, Depth depth = Depth::kU8) {
  const ViewTransform transform(view_of(operations), format);
  ViewParams params;
  transform.draw({picture.height, picture.width, picture.channels}, {1}, params);
  return made_by(transform, picture, params, depth);
}

Picture noise_picture(int64_t height, int64_t width, int64_t channels, Random& random) {
  return Picture::of(height, width, channels,
                     [&](int64_t, int64_t, int64_t) { return static_cast<double>(random.below(256)) / 255; });
}

// Runs the check with each instruction set that this CPU has. One that is not built gives way to the plainest.
void with_each_instruction_set(const std::function<void()>& check) {
  for (const int64_t wanted : {HWY_AVX3, HWY_AVX2, HWY_NEON, HWY_EMU128}) {
    const int64_t plain = HWY_EMU128 | HWY_SCALAR;
    if (wanted != HWY_EMU128 && (hwy::SupportedTargets() & wanted) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(wanted));
    hwy::SetSupportedTargetsForTest(wanted | plain);
    check();
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(Kernels, MatchThePlainFormulasForAnyShapeDepthAndOrderOfEdits) {
  const View edits = view_of(
      "{resized_crop: {scale: [0.05, 1], ratio: [0.2, 5]}}, {rotate: {p: 0.2, degrees: [-180, 180]}}, flip, "
      "{color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.5}}, grayscale, {blur: {sigma: [0.1, "
      "4]}}, "
      "vertical_flip, {quarter_turn: {p: 0.2}}, {color_jitter: {p: 0.3}}");
  with_each_instruction_set([&] {
    Random random{1};
    for (uint64_t round = 0; round < 150; ++round) {
      const auto [from, to] =
          std::array<std::pair<int, int>, 6>{{{3, 3}, {3, 3}, {1, 1}, {1, 3}, {3, 1}, {5, 5}}}[round % 6];
      const Depth depth = std::array{Depth::kU8, Depth::kU16, Depth::kF32}[random.below(3)];
      const Picture picture = noise_picture(1 + random.below(60), 1 + random.below(60), from, random);
      const ViewTransform transform(edits, {1 + random.below(36), to});
      ViewParams params;
      transform.draw({picture.height, picture.width, from}, {round}, params);
      const Picture expected = reference::follow(picture, params, transform.format().size, to, depth != Depth::kF32);
      ASSERT_LT(distance(made_by(transform, picture, params, depth), expected).most, 2e-5) << round;
    }
  });
}

// It is not continuous, so it is tested where no rounding comes before it.
// Of all cubic kernels, only Pillow's reproduces a parabola.
TEST(Kernels, BicubicTapsReproduceAParabola) {
  core::Taps taps;
  taps.lay_out(0, 10, 25, false, 1, true);
  for (int64_t i = 5; i < 20; ++i) {
    double value = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap)
      value += taps.weights[(tap * taps.length) + i] * std::pow(taps.first[i] + tap, 2);
    EXPECT_NEAR(value, std::pow(((static_cast<double>(i) + 0.5) * 0.4) - 0.5, 2), 1e-4) << i;
  }
}

TEST(Kernels, SolarizeFromTheThresholdUp) {
  const Picture ramp = Picture::of(16, 16, 3, [](int64_t y, int64_t x, int64_t) { return ((16 * y) + x) / 256.0; });
  const Picture expected =
      reference::follow(ramp, {{0, 0, 16, 16}, false, false, {{Kind::kSolarize, 0.25}}}, 16, 3, true);
  with_each_instruction_set([&] {
    EXPECT_EQ(view(ramp, "solarize: {p: 1, threshold: 0.25}", {16, 3}, Depth::kF32).values, expected.values);
  });
}

TEST(Kernels, WriteBytesThatScaleToTheFloats) {
  const View normalized = view_of("resized_crop, color_jitter, normalize: {mean: [0.4, 0.5, 0.6], std: 0.2}");
  Random random{2};
  const Picture picture = noise_picture(30, 40, 3, random);
  const ViewTransform bytes(normalized, {21, 3}, true);
  ViewParams params;
  bytes.draw({30, 40, 3}, {3}, params);
  with_each_instruction_set([&] {
    const Picture small = made_by(bytes, picture, params);
    const Picture scaled = Picture::of(21, 21, 3, [&](int64_t y, int64_t x, int64_t channel) {
      return ((255 * small.at(y, x, channel)) - bytes.scaling()->mean[channel]) / bytes.scaling()->std[channel];
    });
    EXPECT_LT(distance(scaled, made_by({normalized, {21, 3}}, picture, params)).most, 0.501 / 255 / 0.2);
  });
  EXPECT_FALSE(ViewTransform(view_of("flip"), {21, 3}, true).scaling());
}

TEST(Kernels, AddNoiseThatIsGaussianAndIndependent) {
  const Picture grey = Picture::of(150, 150, 1, [](int64_t, int64_t, int64_t) { return 0.5; });
  const Picture first = view(grey, "noise: {p: 1, sigma: 2}", {150, 3}, Depth::kF32);
  with_each_instruction_set([&] {
    const Picture noisy = view(grey, "noise: {p: 1, sigma: 2}", {150, 3}, Depth::kF32);
    EXPECT_LT(distance(noisy, first).most, 1e-3);
    std::vector<double> normal = noisy.values;
    for (double& value : normal) value = (value - 0.5) / 2;
    const auto count = static_cast<double>(normal.size());
    for (const size_t lag : {1, 3, 450}) {
      double correlation = 0;
      for (size_t i = lag; i < normal.size(); ++i) correlation += normal[i] * normal[i - lag] / count;
      EXPECT_NEAR(correlation, 0, 0.015) << lag;
    }
    std::ranges::sort(normal);
    for (size_t i = 0; i < normal.size(); i += 100)
      ASSERT_NEAR(std::erfc(-normal[i] / std::sqrt(2)) / 2, static_cast<double>(i) / count, 0.007);
  });
  const auto [least, most] = std::ranges::minmax(view(grey, "noise: {p: 1, sigma: 2}", {150, 3}).values);
  EXPECT_EQ(least, 0);
  EXPECT_EQ(most, 1);
}

TEST(Views, FlipNormaliseAndConvertChannels) {
  const Picture grey{2, 2, 1, {0, 0.2, 0.4, 0.6}};
  EXPECT_THAT(view(grey, "flip: {p: 1}, normalize: {mean: 0.2, std: 0.1}", {2, 1}).values,
              Pointwise(DoubleNear(1e-5), {0, -2, 4, 2}));
  EXPECT_THAT(view(grey, "normalize: {mean: [0, 0.2], std: 0.2}", {2, 2}).values,
              Pointwise(DoubleNear(1e-5), {0, -1, 1, 0, 2, 1, 3, 2}));
  const Picture colour = Picture::of(2, 2, 3, [](int64_t, int64_t x, int64_t channel) { return x == channel ? 1 : 0; });
  EXPECT_THAT(view(colour, "flip: {p: 1}", {2, 3}).values,
              Pointwise(DoubleNear(1e-6), {0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0}));
  EXPECT_THAT(view(colour, "", {2, 1}).values, Pointwise(DoubleNear(1e-6), {0.299, 0.587, 0.299, 0.587}));
}

TEST(Views, RotateAndFlipInTheOrderWritten) {
  const Picture grey{2, 2, 1, {0, 0.2, 0.4, 0.6}};
  EXPECT_THAT(view(grey, "rotate: {p: 1, degrees: [90, 90]}, flip: {p: 1}", {2, 1}).values,
              Pointwise(DoubleNear(1e-6), {0.6, 0.2, 0.4, 0.0}));
  EXPECT_THAT(view(grey, "flip: {p: 1}, rotate: {p: 1, degrees: [90, 90]}", {2, 1}).values,
              Pointwise(DoubleNear(1e-6), {0.0, 0.4, 0.2, 0.6}));
}

TEST(Views, KeepThePrecisionAndRangeOfDeepData) {
  const Picture faint =
      Picture::of(4, 4, 7, [](int64_t y, int64_t, int64_t channel) { return (y + channel) / 65535.0; });
  EXPECT_LT(distance(view(faint, "flip, grayscale: {p: 1}", {4, 7}, Depth::kU16), faint).most, 1e-10);
  const Picture wide{2, 2, 1, {-300, 1e-3, 2, 4000}};
  const Picture brighter = view(wide, "color_jitter: {p: 1, contrast: 0}", {2, 1}, Depth::kF32);
  for (size_t i = 0; i < 4; ++i) EXPECT_NEAR(brighter.values[i] / wide.values[i], brighter.values[2] / 2, 1e-6);
}

}  // namespace
}  // namespace core

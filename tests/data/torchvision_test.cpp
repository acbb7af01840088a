// Views against a record of torchvision's, which tools/benchmarks/record_torchvision.py makes.
#include <sstream>

#include "core/data/codecs/reader.hpp"
#include "core/data/views/render.hpp"
#include "core/data/views/transform.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

using Kind = core::Edit::Kind;

// In levels of 255. Most of it comes from torchvision's weight for red in grey, which is 0.2989 and not 0.299.
constexpr double kMostError = 0.1;
constexpr double kMeanErrorOfShrunkJpeg = 1;
// Between the shares of the draws that lie below some value. Chance alone passes it once in 100,000 parameters.
constexpr double kMostGap = 0.017;
constexpr int kDraws = 40'000;

const std::map<std::string, Kind> kKinds = {{"brightness", Kind::kBrightness},
                                            {"contrast", Kind::kContrast},
                                            {"saturation", Kind::kSaturation},
                                            {"hue", Kind::kHue},
                                            {"solarize", Kind::kSolarize},
                                            {"grayscale", Kind::kGrey},
                                            {"blur", Kind::kBlur},
                                            {"rotate", Kind::kRotate}};

fs::path recorded(const std::string& name) {
  const char* folder = std::getenv("TORCHVISION_RECORD");
  return (folder != nullptr ? folder : sample_path("torchvision")) / name;
}

std::vector<Json> lines_of(const std::string& name) {
  std::vector<Json> lines;
  std::istringstream text(core::read_file(recorded(name), SIZE_MAX));
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

reference::Picture our_view(const Json& view, int64_t size) {
  core::ViewParams params{
      {view["crop"][0], view["crop"][1], view["crop"][2], view["crop"][3]}, view["mirrors"][0], view["mirrors"][1]};
  for (const Json& edit : view["edits"]) params.edits.push_back({kKinds.at(edit[0]), edit[1]});
  const std::string bytes = core::read_file(recorded(view["file"]), SIZE_MAX);
  core::DecodeBuffers buffers;
  const core::ImageRegion region =
      core::ImageReader({bytes}).read(params.crop, core::harmless_shrink(params, size), buffers);
  const char* ending =
      view["name"] == "normalize" ? "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}" : "";
  std::vector<float> out(static_cast<size_t>(size * size * 3));
  core::ViewTransform(reference::settings_with(ending).views[0], {size, 3}).write(region, params, out.data());
  return reference::Picture::of({out.data(), {size, size, 3, core::Depth::kF32}});
}

double parameter_of(const core::ViewParams& params, const std::string& name) {
  const core::Box& crop = params.crop;
  if (kKinds.contains(name)) return std::ranges::find(params.edits, kKinds.at(name), &core::Edit::kind)->amount;
  int64_t order = 0;
  for (size_t place = 0; place < params.edits.size(); ++place)
    order += static_cast<int64_t>(params.edits[place].kind) << (2 * place);
  return static_cast<double>(name == "left"     ? crop.left
                             : name == "top"    ? crop.top
                             : name == "width"  ? crop.width
                             : name == "height" ? crop.height
                             : name == "area"   ? crop.width * crop.height
                             : name == "excess" ? crop.width - crop.height
                                                : order);
}

std::vector<core::ViewParams> draws_of(const std::string& operations, const core::ImageShape& shape) {
  const core::ParamSampler sampler(reference::settings_with(operations).views[0].operations);
  std::vector<core::ViewParams> all_params(kDraws);
  for (uint64_t sample = 0; sample < kDraws; ++sample) sampler.draw(shape, {0, 1, sample, 0}, all_params[sample]);
  return all_params;
}

TEST(Torchvision, MakesTheSameViewsOfTheSameParameters) {
  const auto theirs = core::open_dataset(recorded("views.npy"), "");
  const std::vector<Json> views = lines_of("views.jsonl");
  ASSERT_EQ(views.size(), theirs->size());
  std::map<std::string, reference::Distance> worst;
  for (size_t i = 0; i < views.size(); ++i) {
    const auto [most, mean] = reference::distance(our_view(views[i], theirs->shape().width), decoded(*theirs, i));
    reference::Distance& so_far = worst[views[i]["name"]];
    so_far = {std::max(so_far.most, 255 * most), std::max(so_far.mean, 255 * mean)};
  }
  for (const auto& [name, error] : worst) {
    std::printf("%-14s most %.4f, mean %.4f levels of 255\n", name.c_str(), error.most, error.mean);
    EXPECT_LT(name == "shrunk" ? error.mean : error.most, name == "shrunk" ? kMeanErrorOfShrunkJpeg : kMostError)
        << name;
  }
}

TEST(Torchvision, DrawsParametersFromTheSameDistributions) {
  const std::vector<Json> distributions = lines_of("distributions.jsonl");
  ASSERT_FALSE(distributions.empty());
  double widest = 0;
  for (const Json& each : distributions) {
    const std::vector<core::ViewParams> all_params =
        draws_of(each["operations"], {each["shape"][0], each["shape"][1], 3});
    for (const auto& [name, curve] : each["curves"].items()) {
      std::vector<double> values;
      values.reserve(kDraws);
      for (const core::ViewParams& params : all_params) values.push_back(parameter_of(params, name));
      std::sort(values.data(), values.data() + kDraws);
      for (const Json& point : curve) {
        const auto below =
            static_cast<double>(std::ranges::upper_bound(values, point[0].get<double>()) - values.begin());
        const double gap = std::abs((below / kDraws) - point[1].get<double>());
        widest = std::max(widest, gap);
        EXPECT_LT(gap, kMostGap) << each["operations"] << name << point;
      }
    }
  }
  std::printf("the widest gap between two distributions is %.4f\n", widest);
}

TEST(Operations, HappenAsOftenAsTheirProbabilitySays) {
  std::array<double, 6> shares{};
  for (const core::ViewParams& params :
       draws_of("resized_crop: {p: 0.9, scale: [0.1, 0.2]}, flip, vertical_flip: {p: 0.1}, grayscale, quarter_turn",
                {9, 9, 3})) {
    const bool is_grey = !params.edits.empty() && params.edits[0].kind == Kind::kGrey;
    const std::array happened = {params.crop.width < 9,
                                 params.mirrors_x,
                                 params.mirrors_y,
                                 is_grey,
                                 is_grey && params.mirrors_x,
                                 !params.edits.empty() && params.edits.back().amount == 270};
    for (size_t i = 0; i < shares.size(); ++i) shares[i] += happened[i] ? 1.0 / kDraws : 0;
  }
  EXPECT_THAT(shares, testing::Pointwise(testing::DoubleNear(0.01), {0.9, 0.5, 0.1, 0.2, 0.1, 0.25}));
}

}  // namespace
}  // namespace support

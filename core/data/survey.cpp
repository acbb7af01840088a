#include "core/data/survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/assumptions.hpp"

namespace core {
namespace {

constexpr int kSurveyBits = 5;
constexpr int64_t kImagesSurveyed = 1 << kSurveyBits;
constexpr int64_t kValuesSurveyed = 8 << 20;  // about a tenth of a second's decoding
constexpr size_t kFailuresNamed = 3;

void add_to_survey(const std::vector<Levels>& channels, Depth depth, Survey& survey) {
  Levels whole;
  for (const Levels& levels : channels) whole.add(levels);
  const auto count = static_cast<double>(channels.size());
  survey.by_depth[depth].add({1, whole.sum / count, whole.squares / count, whole.least, whole.most});
  survey.by_channel.resize(static_cast<size_t>(survey.data->shape().channels));
  for (size_t i = 0; i < survey.by_channel.size(); ++i) survey.by_channel[i].add(channels[i % channels.size()]);
}

}  // namespace

// The start, the middle, the quarters and so on, so that however few are read, they are spread over the set.
std::vector<int64_t> survey_order(int64_t size) {
  std::vector<int64_t> order;
  for (int64_t i = 0; i < kImagesSurveyed; ++i) {
    int64_t reversed = 0;
    for (int bit = 0; bit < kSurveyBits; ++bit) reversed = (reversed << 1) | ((i >> bit) & 1);
    const int64_t index = reversed * size / kImagesSurveyed;
    if (std::ranges::count(order, index) == 0) order.push_back(index);
  }
  return order;
}

std::vector<Levels> channel_levels(const Image& image) {
  const ImageShape& shape = image.shape;
  std::vector<Levels> all(static_cast<size_t>(shape.channels), Levels{.images = 1});
  const double unit = 1.0 / white_of(shape.depth);
  with_type_of(shape.depth, [&]<class T>(T) {
    const T* next = static_cast<const T*>(image.pixels);
    for (int64_t i = 0; i < shape.height * shape.width; ++i) {
      for (Levels& levels : all) {
        const double value = *next++ * unit;
        levels.sum += value;
        levels.squares += value * value;
        levels.least = std::min(levels.least, value);
        levels.most = std::max(levels.most, value);
      }
    }
  });
  for (Levels& levels : all) {
    levels.sum /= static_cast<double>(shape.height * shape.width);
    levels.squares /= static_cast<double>(shape.height * shape.width);
  }
  return all;
}

void Levels::add(const Levels& other) {
  *this = {images + other.images, sum + other.sum, squares + other.squares, std::min(least, other.least),
           std::max(most, other.most)};
}

double Levels::deviation() const {
  return std::sqrt(std::max(0.0, (squares / static_cast<double>(images)) - (mean() * mean())));
}

std::string bare_subject(const Dataset& data) { return data.subject().substr(data.subject().rfind(' ') + 1); }

Survey survey_of(const Dataset& data) {
  Survey survey{&data};
  if (data.needs_load()) return survey;
  AssumptionTally tally;
  DecodeBuffers buffers;
  int64_t values = 0;
  for (const int64_t spread : survey_order(data.size())) {
    const int64_t index = data.sample_near(spread);
    // Blank images, such as the corners of a mosaic, show nothing of the scale.
    const auto varies = [](const Levels& levels) { return levels.least < levels.most; };
    if (values >= (std::ranges::any_of(survey.by_channel, varies) ? 1 : 4) * kValuesSurveyed &&
        !survey.by_depth.empty())
      break;
    try {
      ImageReader reader(data.read(index, buffers.stored));
      values += reader.shape().values();
      add_to_survey(channel_levels(reader.read_whole(buffers)), reader.stored_depth(), survey);
      const Assumed assumed = reader.assumed();
      tally.add(index, reader.has_alpha(), assumed);
      survey.composites |= assumed.composites;
    } catch (const BadImage& bad) {
      if (survey.failures.size() == kFailuresNamed) continue;
      survey.failures.push_back({fmt::format("{}: {} {}", data.subject(), data.place(index), bad.what()),
                                 "mend the images, or name other data; none that was tried can be read"});
    }
  }
  if (!survey.by_depth.empty()) survey.failures.clear();
  survey.assumptions = tally.sentences(data);
  return survey;
}

}  // namespace core

#include "core/data/views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/codecs/reader.hpp"
#include "core/data/views/render.hpp"

namespace core {
namespace {

constexpr int64_t kLargestAutoSizeOfFiles = 224;

Box around(const Box& a, const Box& b) {
  const int64_t left = std::min(a.left, b.left);
  const int64_t top = std::min(a.top, b.top);
  return {left, top, std::max(a.right(), b.right()) - left, std::max(a.bottom(), b.bottom()) - top};
}

}  // namespace

InputFormat input_format(const Options& data_section, const Dataset& train) {
  const ImageShape& shape = train.shape();
  const int64_t largest = train.holds_files() ? kLargestAutoSizeOfFiles : kMaxViewSize;
  return {data_section.integer_if_given("image_size").value_or(std::min({shape.height, shape.width, largest})),
          data_section.integer_if_given("channels").value_or(shape.channels)};
}

void check_normalization(const Settings& settings, int64_t channels, Problems& problems) {
  for (const View& view : settings.views) {
    const Component* normalize = view.normalization();
    for (const char* key : {"mean", "std"}) {
      const int64_t count = normalize != nullptr ? std::ssize(normalize->options[key].items) : 1;
      if (count == 1 || count == channels) continue;
      problems.push_back(
          {fmt::format("{}method.views.normalize.{} has {}, expected 1 or one for each of the {}",
                       normalize->origin.prefix(), key, counted(count, "value"), counted(channels, "channel")),
           "correct the list, or data.channels"});
    }
  }
}

ViewMaker::ViewMaker(const View& view, InputFormat format, bool may_be_bytes, double centre_share)
    : format_{view.size(format.size), format.channels}, drawer_(view.operations, centre_share) {
  const Component* normalize = view.normalization();
  const std::vector<double> mean = normalize != nullptr ? normalize->options.numbers("mean") : std::vector{0.0};
  const std::vector<double> std = normalize != nullptr ? normalize->options.numbers("std") : std::vector{1.0};
  if (may_be_bytes && normalize != nullptr) scaling_.emplace();
  for (size_t channel = 0; channel < static_cast<size_t>(format.channels); ++channel) {
    const double centre = mean[channel % mean.size()];
    const double spread = std[channel % std.size()];
    gains_.push_back(static_cast<float>(1 / spread));
    offsets_.push_back(static_cast<float>(-centre / spread));
    if (!scaling_) continue;
    scaling_->mean.push_back(static_cast<float>(255 * centre));
    scaling_->std.push_back(static_cast<float>(255 * spread));
  }
}

ViewMaker ViewMaker::steady(const Settings& settings, InputFormat format, bool may_be_bytes) {
  View view;
  if (const Component* normalize = settings.views.at(0).normalization()) view.operations = {*normalize};
  return {view, format, may_be_bytes, settings.data.number("eval_crop")};
}

void ViewMaker::write(const Patch& patch, const Recipe& recipe, void* out) const {
  const Canvas canvas = render(patch, recipe, format_.size, format_.channels);
  if (scaling_) return write_bytes(canvas, format_.channels, static_cast<uint8_t*>(out));
  write_floats(canvas, gains_, offsets_, static_cast<float*>(out));
}

void make_views(const Dataset& data, int64_t index, std::span<const ViewMaker> makers, SampleKey key,
                std::span<char* const> outputs, int64_t row) {
  thread_local ReadingRoom room;
  thread_local std::vector<Recipe> recipes;
  ImageReader reader(data.read(index, room.stored));
  if (const int64_t channels = makers[0].format().channels; !can_convert(reader.shape().channels, channels)) {
    throw BadImage(fmt::format("has {}, which cannot become the {} of data.channels",
                               counted(reader.shape().channels, "channel"), channels));
  }

  recipes.resize(makers.size());
  Box wanted;
  int64_t shrink = kMaxPixels;
  for (size_t view = 0; view < makers.size(); ++view) {
    makers[view].draw(reader.shape(), {key.seed, key.epoch, key.sample, view}, recipes[view]);
    wanted = view == 0 ? recipes[view].crop : around(wanted, recipes[view].crop);
    shrink = std::min(shrink, harmless_shrink(recipes[view], makers[view].format().size));
  }
  const Patch patch = reader.read(wanted, shrink, room);
  for (size_t view = 0; view < makers.size(); ++view)
    makers[view].write(patch, recipes[view], outputs[view] + (row * makers[view].bytes()));
}

std::vector<float> plain_view(const Dataset& data, int64_t index, InputFormat format) {
  std::vector<float> values(static_cast<size_t>(format.floats()));
  const ViewMaker maker({}, format);
  char* const output = reinterpret_cast<char*>(values.data());
  try {
    make_views(data, index, {&maker, 1}, {}, {&output, 1}, 0);
  } catch (const BadImage&) {
    std::ranges::fill(values, 0.0F);
  }
  return values;
}

}  // namespace core

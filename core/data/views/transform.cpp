#include "core/data/views/transform.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/knobs.hpp"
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

ViewTransform::ViewTransform(const View& view, InputFormat format, bool may_be_bytes, double centre_share)
    : format_{view.size(format.size), format.channels}, sampler_(view.operations, centre_share) {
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

ViewTransform ViewTransform::for_eval(const Settings& settings, InputFormat format, bool may_be_bytes) {
  View view;
  // A crop that never happens still says how the view is resized.
  const std::vector<View> views = steered_views(settings, format.size, {{"views.resized_crop.p", 0}});
  for (const Component& operation : views.at(0).operations) {
    if (operation.name == "resized_crop" || operation.name == "normalize") view.operations.push_back(operation);
  }
  return {view, format, may_be_bytes, settings.data.number("eval_crop")};
}

void ViewTransform::write(const ImageRegion& region, const ViewParams& params, void* out) const {
  const PlanarImage image = render(region, params, format_.size, format_.channels);
  if (scaling_) return write_bytes(image, format_.channels, static_cast<uint8_t*>(out));
  write_floats(image, gains_, offsets_, static_cast<float*>(out));
}

void ViewTransform::normalize(std::span<float> pixels) const {
  for (auto next = pixels.begin(); next != pixels.end();) {
    for (size_t channel = 0; channel < gains_.size(); ++channel, ++next)
      *next = (*next * gains_[channel]) + offsets_[channel];
  }
}

void make_views(const Dataset& data, int64_t index, std::span<const ViewTransform> transforms, SampleKey key,
                std::span<char* const> outputs, int64_t row) {
  thread_local DecodeBuffers buffers;
  thread_local std::vector<ViewParams> all_params;
  ImageReader reader(data.read(index, buffers.stored));
  if (const int64_t channels = transforms[0].format().channels; !can_convert(reader.shape().channels, channels)) {
    throw BadImage(fmt::format("has {}, which cannot become the {} of data.channels",
                               counted(reader.shape().channels, "channel"), channels));
  }

  all_params.resize(transforms.size());
  Box wanted;
  int64_t shrink = kMaxPixels;
  const auto shrink_for = reader.approximates() ? utmost_shrink : harmless_shrink;
  for (size_t view = 0; view < transforms.size(); ++view) {
    transforms[view].draw(reader.shape(), {key.seed, key.epoch, key.sample, view}, all_params[view]);
    wanted = view == 0 ? all_params[view].crop : around(wanted, all_params[view].crop);
    shrink = std::min(shrink, shrink_for(all_params[view], transforms[view].format().size));
  }
  const ImageRegion region = reader.read(wanted, shrink, buffers);
  for (size_t view = 0; view < transforms.size(); ++view)
    transforms[view].write(region, all_params[view], outputs[view] + (row * transforms[view].bytes()));
}

std::vector<float> plain_view(const Dataset& data, int64_t index, InputFormat format) {
  std::vector<float> values(static_cast<size_t>(format.floats()));
  const ViewTransform transform({}, format);
  char* const output = reinterpret_cast<char*>(values.data());
  try {
    make_views(data, index, {&transform, 1}, {}, {&output, 1}, 0);
  } catch (const BadImage&) {
    std::ranges::fill(values, 0.0F);
  }
  return values;
}

}  // namespace core

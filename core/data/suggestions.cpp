#include "core/data/suggestions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config/layers.hpp"
#include "core/data/codecs/percentiles.hpp"
#include "core/data/codecs/pixel_edits.hpp"
#include "core/data/pixel_rules.hpp"
#include "core/data/survey.hpp"

namespace core {
namespace {

constexpr int64_t kLeastSideForTiles = 2048;
constexpr int64_t kLeastSideOfOtherTiles = 8192;  // beyond any camera or X-ray, which show one thing each
constexpr int64_t kLeastSideForFastJpeg = 1500;
constexpr int64_t kValuesKeptOfAnImage = 1 << 16;
constexpr float kMarkForMissing = -9e18F;
constexpr double kLeastTailForAsinh = 10;  // normal noise has 2.3

using UseImage = std::function<void(const ImageReader&, const Image&)>;

void for_some_images(const Dataset& data, const PixelRules& rules, const UseImage& use) {
  DecodeBuffers buffers;
  for (const int64_t spread : survey_order(data.size())) {
    const int64_t index = data.sample_near(spread);
    try {
      StoredImage stored = data.read(index, buffers.stored);
      stored.rules = rules;
      ImageReader reader(stored);
      use(reader, reader.read_whole(buffers));
    } catch (const BadImage&) {
      continue;  // the scan names it
    }
  }
}

// What a few images have in common.
struct Traits {
  std::string kind;
  bool are_deep = false;
  bool have_windows = true;
  std::vector<float> values;  // of pixels with data, in the files' units

  void add(const ImageReader& reader, const Image& image) {
    if (kind.empty()) kind = kind_of(reader);
    are_deep |= reader.stored_depth() != Depth::kU8;
    have_windows &= reader.has_window();
    const int64_t channels = image.shape.channels;
    const int64_t step = channels * ((image.shape.values() / kValuesKeptOfAnImage) | 1);
    const float mark = nearest_float(reader.no_data_mark().value_or(NAN));
    with_type_of(image.shape.depth, [&]<class T>(T) {
      for (int64_t pixel = 0; pixel < image.shape.values(); pixel += step) {
        for (const T stored : std::span(static_cast<const T*>(image.pixels) + pixel, channels)) {
          if (const auto value = static_cast<float>(stored); value != mark && value != kMarkForMissing)
            values.push_back(value);
        }
      }
    });
  }

  ValueRange at(double low, double high) const {
    const Image all{values.data(), {1, std::ssize(values), 1, Depth::kF32}};
    return values_at({all, all, std::nullopt, 0, 1}, {low, high});
  }

  // A few values lie far above all the others, as stars do.
  bool have_long_tail() const {
    const ValueRange bulk = at(25, 75);
    return bulk.high > bulk.low && at(0, 99.9).high - bulk.high > kLeastTailForAsinh * (bulk.high - bulk.low);
  }
};

// Pixels without data keep a mark, so that they can be left out.
Traits traits_of(const Dataset& data, PixelRules rules) {
  if (!rules.stretches() && !rules.range) {
    rules.keeps_no_data = data.shape().depth != Depth::kF32;
    rules.fill = kMarkForMissing;
  }
  Traits traits;
  for_some_images(data, rules, [&](const ImageReader& reader, const Image& image) { traits.add(reader, image); });
  return traits;
}

// The same window for all keeps reflectances and densities comparable. Exposures of the sky and X-rays each have their
// own scale.
Names stretch_for(const Traits& traits, int64_t channels) {
  if (traits.have_windows) return {"data.window=file"};
  if (traits.kind == "sky" || (traits.kind.empty() && traits.have_long_tail()))
    return {"data.clip.percentiles=[1, 99.9]", "data.asinh=0.1"};
  if (traits.kind == "medical" || (traits.kind.empty() && channels == 1)) return {"data.clip.percentiles=[0.5, 99.5]"};
  if (traits.kind.empty()) return {"data.clip.percentiles=[0.5, 99.5]", "data.clip.per_band=true"};
  const auto [low, high] = traits.at(1, 99);
  if (high <= low) return {};
  return {fmt::format("data.window.center={:.6g}", (low + high) / 2),
          fmt::format("data.window.width={:.6g}", high - low)};
}

// A band that is the same everywhere teaches nothing.
Names bands_for(const Scan& scan) {
  std::vector<size_t> varying;
  for (size_t band = 0; band < scan.std.size(); ++band) {
    if (scan.std[band] > 1e-6 * std::abs(scan.mean[band])) varying.push_back(band + 1);
  }
  if (varying.empty() || varying.size() == scan.std.size()) return {};
  return {fmt::format("data.bands={}", varying)};
}

Names normalization_under(const Dataset& data, const PixelRules& rules) {
  std::vector<Levels> all;
  for_some_images(data, rules, [&](const ImageReader& /*reader*/, const Image& image) {
    const std::vector<Levels> channels = channel_levels(image);
    if (channels.size() > all.size()) all.assign(channels.size(), {});
    for (size_t i = 0; i < all.size(); ++i) all[i].add(channels[i % channels.size()]);
  });
  std::vector<double> means;
  std::vector<double> deviations;
  for (const Levels& levels : all) {
    if (std::abs(levels.mean()) > 1e6 || levels.deviation() > 1e6) return {};  // which `normalize` would refuse
    means.push_back(levels.mean());
    deviations.push_back(levels.deviation() < 1e-6 ? 1 : levels.deviation());
  }
  if (all.empty()) return {};
  return {fmt::format("data.normalize.mean=[{:.4g}]", fmt::join(means, ", ")),
          fmt::format("data.normalize.std=[{:.4g}]", fmt::join(deviations, ", "))};
}

Names settings_for_measurements(const Dataset& data, const Scan& scan, const Names& assignments) {
  Names added;
  const auto add = [&](const Names& more) { added.insert(added.end(), more.begin(), more.end()); };
  const auto rules = [&] {
    Names all = assignments;
    all.insert(all.end(), added.begin(), added.end());
    return pixel_rules_of(source_options(all));
  };
  const auto asks_for_fill = [](const std::string& text) {
    return text.find("data.no_data.fill") != std::string::npos;
  };
  const bool lacks_fill = std::ranges::any_of(scan.bad, asks_for_fill, &Scan::Bad::why) ||
                          std::ranges::any_of(scan.warnings, asks_for_fill);
  if (lacks_fill) add({"data.no_data.fill=0"});
  const bool has_bands = data.shape().channels != 1 && data.shape().channels != 3;
  if (data.rules().bands.empty() && !data.rules().stretches() && has_bands) add(bands_for(scan));
  Traits traits = traits_of(data, rules());
  traits.have_windows &= scan.with_window == data.size() - std::ssize(scan.bad);
  // In a CT scan 0 is water, and what lies around the body is air.
  if (lacks_fill && traits.kind == "medical") add({fmt::format("data.no_data.fill={:.6g}", traits.at(0, 1).low)});
  const int64_t side = std::min(scan.widths.median, scan.heights.median);
  const bool is_map = traits.kind == "satellite" || traits.kind == "sky";
  if (!data.holds_tiles() && side >= (is_map ? kLeastSideForTiles : kLeastSideOfOtherTiles))
    add({"data.tile_size=256"});
  if (traits.values.empty() || (!traits.are_deep && traits.kind.empty() && !has_bands)) return added;
  if ((traits.are_deep || traits.have_windows) && !data.rules().stretches() && !data.rules().range)
    add(stretch_for(traits, data.shape().channels));
  add(normalization_under(data, rules()));
  if (!traits.kind.empty()) added.insert(added.begin(), "data.kind=" + traits.kind);
  return added;
}

}  // namespace

std::string kind_of(const ImageReader& reader) {
  if (reader.format() == "FITS") return "sky";
  if (reader.format() == "DICOM") return "medical";
  return reader.is_georeferenced() ? "satellite" : "";
}

Node suggest_settings(const Dataset& data, const Scan& scan, const Names& assignments) {
  Names added = settings_for_measurements(data, scan, assignments);
  const auto is_jpeg = [](const auto& format) { return format.first.starts_with("JPEG,"); };
  if (std::ranges::any_of(scan.formats, is_jpeg) && !data.rules().decodes_fast &&
      std::min(scan.widths.median, scan.heights.median) >= kLeastSideForFastJpeg)
    added.emplace_back("data.jpeg_decoding=fast");
  if (added.empty()) return {};
  added.insert(added.begin(), assignments.begin(), assignments.end());
  Node config = Node::map();
  Problems none;
  for (const std::string& assignment : added) apply_set(config, assignment, none);
  return config;
}

}  // namespace core

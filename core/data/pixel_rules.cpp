#include "core/data/pixel_rules.hpp"

#include <algorithm>

namespace core {

PixelRules pixel_rules_of(const Options& options) {
  using Alpha = PixelRules::Alpha;
  using Pages = PixelRules::Pages;
  PixelRules rules;
  if (options.has("alpha")) {
    const std::string& alpha = options.text("alpha");
    rules.alpha = alpha == "keep" ? Alpha::kKeep : alpha == "drop" ? Alpha::kDrop : Alpha::kWhite;
  }
  if (options.has("pages")) rules.pages = options.text("pages") == "channels" ? Pages::kChannels : Pages::kFirst;
  if (options.has("tiff_scale")) rules.applies_tiff_scale = options.text("tiff_scale") == "apply";
  if (options.has("no_data.value")) rules.no_data = options.number("no_data.value");
  if (options.has("no_data.fill")) {
    rules.keeps_no_data = std::holds_alternative<std::string>(options["no_data.fill"].items[0]);
    if (!rules.keeps_no_data) rules.fill = options.number("no_data.fill");
  }
  if (options.has("range")) rules.range = {options.numbers("range")[0], options.numbers("range")[1]};
  for (const Scalar& band : options["bands"].items) rules.bands.push_back(std::get<int64_t>(band) - 1);
  // So bands are numbered as GDAL numbers them, and none of them washes out the others.
  if (!rules.bands.empty() && !rules.alpha) rules.alpha = Alpha::kKeep;
  if (options.has("clip.percentiles"))
    rules.percentiles = {options.numbers("clip.percentiles")[0], options.numbers("clip.percentiles")[1]};
  rules.clips_per_band = options.has("clip.per_band") && options.flag("clip.per_band");
  const std::vector<double> centers = options.numbers("window.center");
  const std::vector<double> widths = options.numbers("window.width");
  for (size_t i = 0; i < std::min(centers.size(), widths.size()); ++i)
    rules.windows.push_back({centers[i] - (widths[i] / 2), centers[i] + (widths[i] / 2)});
  rules.uses_file_window = options.has("window");
  if (options.has("asinh")) rules.asinh = options.number("asinh");
  rules.decodes_fast = options.has("jpeg_decoding") && options.text("jpeg_decoding") == "fast";
  return rules;
}

}  // namespace core

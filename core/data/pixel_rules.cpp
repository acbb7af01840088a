#include "core/data/pixel_rules.hpp"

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
  if (options.has("no_data.value")) rules.no_data = options.number("no_data.value");
  if (options.has("no_data.fill")) {
    rules.keeps_no_data = std::holds_alternative<std::string>(options["no_data.fill"].items[0]);
    if (!rules.keeps_no_data) rules.fill = options.number("no_data.fill");
  }
  if (options.has("range")) rules.range = {options.numbers("range")[0], options.numbers("range")[1]};
  return rules;
}

}  // namespace core

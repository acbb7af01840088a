#include "core/config/knobs.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/config/components.hpp"

namespace core {
namespace {

// Of a view, unless it is configured smaller.
constexpr int64_t kLeastSide = 4;

bool has_range(const std::string& operation) {
  const Names ranged = {"resized_crop", "rotate", "color_jitter", "blur", "noise"};
  return std::ranges::count(ranged, operation) > 0;
}

// They have no range, and unlike a flip they take something from the image.
bool is_stronger_by_chance(const std::string& operation) { return operation == "grayscale" || operation == "solarize"; }

// A factor of 0 gives the value that leaves an image as it is.
double widened(const std::string& key, double value, double factor) {
  if (key == "scale") return 1 - ((1 - value) * factor);
  return key == "ratio" ? std::pow(value, factor) : value * factor;
}

Options steered(const Component& operation, double chance, double range) {
  std::vector<Setting> settings;
  for (const Key& key : find_spec(view_operations(), operation.name)->keys) {
    const double factor = key.name == "p" ? chance : range;
    Setting& setting = settings.emplace_back(operation.options[key.name]);
    if (factor == 1 || key.type != Type::kFloat) continue;
    for (Scalar& item : setting.items)
      item = std::clamp(widened(key.name, std::get<double>(item), factor), key.min, key.max);
  }
  return Options(std::move(settings));
}

int64_t shrunk(const Settings& settings, int64_t image_size, int64_t side, double factor) {
  const TrunkSpec& trunk = *find_spec(trunks(), settings.trunk.name);
  const int64_t patch = trunk.is_vit() ? trunk.patch_size(settings.trunk.options, image_size) : 1;
  const int64_t least =
      std::max(find_spec(methods(), settings.method.name)->least_patches, (kLeastSide + patch - 1) / patch);
  const int64_t patches = std::llround(factor * static_cast<double>(side) / static_cast<double>(patch));
  return std::min(side, std::max(patches, least) * patch);
}

}  // namespace

std::optional<ModuleKnob> module_knob(std::string_view name) {
  constexpr std::string_view kStart = "modules.";
  const size_t dot = name.rfind('.');
  if (!name.starts_with(kStart) || dot <= kStart.size()) return std::nullopt;
  const std::string_view attribute = name.substr(dot + 1);
  if (attribute != "lr_scale" && attribute != "weight_decay") return std::nullopt;
  return ModuleKnob{std::string(name.substr(kStart.size(), dot - kStart.size())), attribute == "lr_scale"};
}

Names view_knobs(const std::vector<View>& views) {
  std::set<std::string> names = {"image_size", "views.strength"};
  for (const View& view : views) {
    for (const Component& operation : view.operations) {
      if (operation.name != "normalize") names.insert("views." + operation.name + ".p");
      if (has_range(operation.name)) names.insert("views." + operation.name + ".range");
    }
  }
  return {names.begin(), names.end()};
}

std::vector<View> steered_views(const Settings& settings, int64_t image_size,
                                const std::map<std::string, double>& factors) {
  const auto factor = [&](const std::string& knob) { return factors.contains(knob) ? factors.at(knob) : 1; };
  const double strength = factor("views.strength");
  std::vector<View> views = settings.views;
  for (View& view : views) {
    if (factor("image_size") < 1)
      view.pixels = shrunk(settings, image_size, view.size(image_size), factor("image_size"));
    for (Component& operation : view.operations) {
      const std::string& name = operation.name;
      if (name == "normalize") continue;
      operation.options =
          steered(operation, factor("views." + name + ".p") * (is_stronger_by_chance(name) ? strength : 1),
                  has_range(name) ? factor("views." + name + ".range") * strength : 1);
    }
  }
  return views;
}

}  // namespace core

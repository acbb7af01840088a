#include "core/config/kind_views.hpp"

#include <algorithm>

#include "core/config/yaml.hpp"

namespace core {
namespace {

// Left and right differ in a body. Seen from above or in the sky, nothing has an up, and a flip with a quarter turn
// gives each of the eight orientations the same chance.
std::string turns_of_kind(const std::string& kind) {
  if (kind.empty()) return "[flip]";
  return kind == "medical" ? "[{rotate: {degrees: [-10, 10]}}]" : "[flip, quarter_turn]";
}

// What stands in for one operation, as a list in YAML.
std::optional<std::string> stand_ins_for(const std::string& operation, const std::string& kind) {
  if (operation == "flip") return turns_of_kind(kind);
  if (operation == "color_jitter") return "[{color_jitter: {saturation: 0, hue: 0}}]";
  if (operation == "grayscale" || operation == "solarize") return "[]";
  return std::nullopt;
}

Node operations_for_kind(const Node& operations, const std::string& kind) {
  Node fitted = Node::list();
  for (const Node& operation : operations.children) {
    Problems none;
    const std::optional<std::string> others = stand_ins_for(operation.text, kind);
    std::ranges::copy(others ? parse_yaml(*others, operation.origin.source, none).children : std::vector{operation},
                      std::back_inserter(fitted.children));
  }
  return fitted;
}

}  // namespace

bool states_kind(const Options& data_section) {
  return std::ranges::any_of(Names{"kind", "bands", "clip.percentiles", "window", "window.center", "asinh"},
                             [&](const std::string& key) { return data_section.has(key); });
}

Node views_for_kind(Node views, const Options& data_section) {
  const std::string kind = data_section.has("kind") ? data_section.text("kind") : "";
  if (kind == "photo" || !states_kind(data_section)) return views;
  for (Node& view : views.children) {
    if (view.is_map()) {
      view.set("operations", operations_for_kind(view["operations"], kind));
    } else {
      view = operations_for_kind(view, kind);
    }
  }
  return views;
}

}  // namespace core

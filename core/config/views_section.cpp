#include <fmt/format.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/sections.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

// An operation is its name alone, or `name: {keys}`.
std::optional<Component> read_operation(const Reading& reading, const Node& item, bool first) {
  const bool with_keys = item.is_map() && item.children.size() == 1;
  const std::string& name = with_keys ? item.children[0].key : item.text;
  const auto found = std::ranges::find(view_operations(), name, &Description::name);
  if (found == view_operations().end()) {
    const Names known = names_of(view_operations(), &Description::name);
    reading.problems.push_back(
        {fmt::format("{}an operation in method.views is {}, expected one of {}", item.origin.prefix(),
                     with_keys ? in_quotes(name) : item.described(), listed(known)),
         "write one per item, as in: - flip: {p: 0.5}", closest_note(name, known)});
    return std::nullopt;
  }
  const std::string path = "method.views." + name;
  Component operation{name, read_section({path, found->keys}, with_keys ? item.children[0] : Node{}, reading.problems),
                      item.origin};
  if (name != "resized_crop") return operation;
  if (!first) {
    reading.problems.push_back(
        {item.origin.prefix() + path + " follows another operation, expected it first in its view",
         "move it to the front"});
  }
  for (const char* key : {"scale", "ratio"}) {
    if (std::ranges::is_sorted(operation.options.numbers(key))) continue;
    reading.problems.push_back({fmt::format("{}{}.{} falls, expected [least, most]", item.origin.prefix(), path, key),
                                "swap the two numbers"});
  }
  return operation;
}

}  // namespace

const std::vector<Description>& view_operations() {
  static const std::vector<Description> all = {
      {"resized_crop",
       {numbers("scale", "0.3, 1", 1e-4, 1, 2), numbers("ratio", "0.75, 1.3333333333333333", 0.01, 100, 2)}},
      {"flip", {number("p", "0.5", 0, 1)}},
      {"color_jitter", {number("p", "0.8", 0, 1), number("brightness", "0.4", 0, 1), number("contrast", "0.4", 0, 1)}},
      {"normalize", {numbers("mean", "0.5", -1e6, 1e6, 0), numbers("std", "0.25", 1e-6, 1e6, 0)}},
  };
  return all;
}

void read_views(const Reading& reading, const std::string& default_views, size_t least, size_t most) {
  Node node = reading.config["method"]["views"];
  if (node.is_null()) node = parse_yaml(default_views, std::make_shared<const Source>(), reading.problems);
  if (!node.is_list() || node.children.size() < least || node.children.size() > most ||
      !std::ranges::all_of(node.children, &Node::is_list)) {
    reading.problems.push_back(
        {fmt::format("{}method.views is {}, expected a list of {} lists of operations", node.origin.prefix(),
                     node.described(), least == most ? std::to_string(least) : fmt::format("{} to {}", least, most)),
         "write it as in: views: " + default_views});
    return;
  }
  Node written = Node::list();
  for (const Node& list : node.children) {
    View& view = reading.settings.views.emplace_back();
    Node& written_view = written.children.emplace_back(Node::list());
    for (const Node& item : list.children) {
      const std::optional<Component> operation = read_operation(reading, item, view.empty());
      if (!operation) continue;
      view.push_back(*operation);
      written_view.children.emplace_back().set(operation->name, operation->options.written());
    }
  }
  Node section = reading.settings.written["method"];
  section.set("views", written);
  reading.settings.written.set("method", section);
}

}  // namespace core

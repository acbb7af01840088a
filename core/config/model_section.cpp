#include <fmt/format.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/sections.hpp"

namespace core {

Description read_component(const Reading& reading, const std::string& path, const std::vector<Description>& known,
                           Component& component, Names read_elsewhere) {
  Node node = reading.config[path];
  if (node.is_scalar()) node.set("name", node);
  const Key name = choice("name", names_of(known, &Description::name));
  const auto found = std::ranges::find(known, node["name"].text, &Description::name);
  const Description& description = found == known.end() ? known.front() : *found;
  Section section{path, description.keys, std::move(read_elsewhere), reading.paths};
  section.keys.insert(section.keys.begin(), name);
  if (found == known.end() && !node["name"].is_null()) {  // nothing can be said about the keys of an unknown one
    std::erase_if(node.children, [](const Node& child) { return child.key != "name"; });
  }
  std::erase_if(section.other_paths, [&](const std::string& other) { return other.starts_with(section.path + "."); });
  component = {description.name, read_section(section, node, reading.problems), node.origin};
  for (const std::string& knob : description.knobs) reading.settings.knobs[knob] = component.options.number(knob);
  reading.settings.written.set(path, component.options.written());
  return description;
}

void read_model(const Reading& reading) {
  const Description method = read_component(reading, "method", methods(), reading.settings.method, {"views"});
  read_views(reading, method.default_views, method.view_count, method.view_count);
  read_component(reading, "trunk", trunks(), reading.settings.trunk);
}

}  // namespace core

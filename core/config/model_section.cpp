#include <fmt/format.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/sections.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

// The section as written, over what the method gives it by default.
Node with_defaults(const Reading& reading, const std::string& path, const std::string& first_name) {
  Node given = reading.config[path];
  if (given.is_scalar()) given.set("name", given);
  // An empty value means the default, and is how --set takes away a key that another name had.
  if (given.is_map()) std::erase_if(given.children, [](const Node& child) { return child.is_null(); });
  const auto method = std::ranges::find(methods(), reading.settings.method.name, &Description::name);
  if (method == methods().end() || method->defaults.empty() || given.is_list()) return given;
  Node section = parse_yaml(method->defaults, std::make_shared<const Source>("the defaults"), reading.problems)[path];
  const std::string& name = section["name"].is_null() ? first_name : section["name"].text;
  if (given.is_null()) return section;
  if (!given["name"].is_null() && given["name"].text != name) return given;
  overlay(section, given);
  section.origin = given.origin;
  return section;
}

// After a change of name, such keys are the likeliest mistake.
void take_out_keys_of_others(Node& node, const Section& section, const std::vector<Description>& known,
                             const std::string& name, Problems& problems) {
  const auto has = [](const std::vector<Key>& keys, const Node& child) {
    return std::ranges::count(keys, child.key, &Key::name) > 0;
  };
  std::erase_if(node.children, [&](const Node& child) {
    Names owners;
    for (const Description& other : known) {
      if (has(other.keys, child)) owners.push_back(other.name);
    }
    if (owners.empty() || has(section.keys, child)) return false;
    problems.push_back({fmt::format("{}{}.{} is not a key of {}, but of {}", child.origin.prefix(), section.path,
                                    child.key, name, listed(owners)),
                        fmt::format("remove it, or give --set {}.{}= to leave it out; {} has: {}", section.path,
                                    child.key, name, listed(names_of(section.keys, &Key::name)))});
    return true;
  });
}

void check_heads(const Component& component, const std::string& path, const std::string& stem, Problems& problems) {
  const Setting& heads = component.options[stem + "heads"];
  const int64_t width = component.options.integer(stem + "width");
  const int64_t count = component.options.integer(heads.name);
  if (width % count == 0) return;
  const Origin& origin = heads.origin.source ? heads.origin : component.options[stem + "width"].origin;
  problems.push_back({fmt::format("{0}{1}.{2}heads is {3}, expected it to divide {1}.{2}width, {4}", origin.prefix(),
                                  path, stem, count, width),
                      fmt::format("change one of them, as in {}width: {}", stem, (width + count - 1) / count * count)});
}

}  // namespace

Description read_component(const Reading& reading, const std::string& path, const std::vector<Description>& known,
                           Component& component, Names read_elsewhere) {
  Node node = with_defaults(reading, path, known.front().name);
  const auto found = std::ranges::find(known, node["name"].text, &Description::name);
  const Description& description = found == known.end() ? known.front() : *found;
  Section section{path, description.keys, std::move(read_elsewhere), reading.paths};
  section.keys.insert(section.keys.begin(), choice("name", names_of(known, &Description::name)));
  if (found == known.end() && !node["name"].is_null()) {  // nothing can be said about the keys of an unknown one
    std::erase_if(node.children, [](const Node& child) { return child.key != "name"; });
  }
  take_out_keys_of_others(node, section, known, description.name, reading.problems);
  std::erase_if(section.other_paths, [&](const std::string& other) { return other.starts_with(section.path + "."); });
  component = {description.name, read_section(section, node, reading.problems), node.origin};
  for (const std::string& knob : description.knobs) reading.settings.knobs[knob] = component.options.number(knob);
  reading.settings.written.set(path, component.options.written());
  return description;
}

void read_model(const Reading& reading) {
  Settings& settings = reading.settings;
  const Description method = read_component(reading, "method", methods(), settings.method, {"views"});
  read_views(reading, method.default_views, method.least_views, method.most_views);
  read_component(reading, "trunk", trunks(), settings.trunk);
  const Options& trunk = settings.trunk.options;
  if (method.needs_vit) check_heads(settings.method, "method", "decoder_", reading.problems);
  if (is_vit(settings.trunk.name)) {
    check_heads(settings.trunk, "trunk", "", reading.problems);
    for (View& view : settings.views) view.multiple = trunk.integer_if_given("patch_size").value_or(1);
  } else if (method.needs_vit && trunk["name"].origin.source) {
    reading.problems.push_back(
        {fmt::format("{}trunk.name is {}, and method {} needs a vision transformer, whose patches it can hide",
                     trunk["name"].origin.prefix(), settings.trunk.name, method.name),
         "use vit_tiny, vit_small or vit_base, as in --set trunk=vit_tiny, or another method"});
  }
  if (trunk.has("weights_prefix") && !trunk.has("weights")) {
    reading.problems.push_back(
        {trunk["weights_prefix"].origin.prefix() + "trunk.weights_prefix needs trunk.weights, which is not set",
         "name the file, or remove the prefix"});
  }
}

}  // namespace core

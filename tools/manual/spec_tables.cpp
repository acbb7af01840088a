// spec_tables [--check] PAGE... fills the manual's tables from the specs of the methods, trunks and optimizers.
//
// A table stands between `<!-- spec: WHAT -->` and `<!-- end -->`, where WHAT is `methods`, `method NAME`, `trunks` or
// `optimizers`.
// With --check nothing is written, and the status is 1 if a page is out of date or a table has no place.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/files.hpp"
#include "core/config/components.hpp"

namespace core {
namespace {

// A limit that only keeps a number within its type is left out.
std::string allowed_values(Key key) {
  if (key.max >= 1e38) key.max = INFINITY;
  return key.expectation();
}

std::string default_of(const Key& key) {
  if (key.fallback.empty()) return key.required ? "required" : "none";
  return fmt::format("`{}`", key.is_list ? "[" + key.fallback + "]" : key.fallback);
}

std::string_view mark_of(const Key& key) { return key.is_knob ? " (knob)" : key.is_fixed ? " (fixed)" : ""; }

// The variants have the same keys, and may differ in their defaults.
std::string key_table(const std::vector<ComponentSpec>& variants) {
  std::string text = "\n| Key | Default | Meaning | Values |\n|---|---|---|---|\n";
  for (size_t i = 0; i < variants.front().keys.size(); ++i) {
    const Key& key = variants.front().keys[i];
    if (key.help.empty())
      throw std::runtime_error(fmt::format("{}'s key {} has no help", variants.front().name, key.name));
    Names defaults;
    for (const ComponentSpec& variant : variants) defaults.push_back(default_of(variant.keys.at(i)));
    if (std::ranges::count(defaults, defaults.front()) == std::ssize(defaults)) defaults.resize(1);
    text += fmt::format("| `{}`{} | {} | {} | {} |\n", key.name, mark_of(key), listed(defaults), key.help,
                        allowed_values(key));
  }
  return text;
}

std::string tensor_table(std::string_view heading, const std::string& prefix, const std::vector<TensorName>& tensors) {
  std::string text = tensors.empty() ? "" : fmt::format("\n| {} | Meaning |\n|---|---|\n", heading);
  for (const TensorName& tensor : tensors) text += fmt::format("| `{}{}` | {} |\n", prefix, tensor.name, tensor.help);
  return text;
}

// A list in YAML's flow style, with each item on a line of its own.
std::string one_item_per_line(std::string_view list) {
  std::string text;
  int depth = 0;
  for (const char letter : list) {
    text += letter;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter == ',' && depth == 1) text += '\n';
  }
  return text;
}

std::string method_tables(const MethodSpec& spec) {
  const std::string views = spec.least_views == spec.most_views
                                ? std::to_string(spec.least_views)
                                : fmt::format("{} to {}", spec.least_views, spec.most_views);
  std::string text = key_table({spec}) + tensor_table("Module or buffer", "", spec.tensors);
  text += fmt::format("\nIt takes {} views. By default `views` is:\n\n```yaml\n{}\n```\n", views,
                      one_item_per_line(spec.default_views));
  if (!spec.defaults.empty()) text += fmt::format("\nIt changes these defaults:\n\n```yaml\n{}\n```\n", spec.defaults);
  return text;
}

std::string trunk_tables() {
  std::string text;
  for (auto next = trunks().begin(); next != trunks().end();) {
    const auto first = next;
    next = std::find_if(first, trunks().end(), [&](const TrunkSpec& spec) { return spec.family != first->family; });
    const std::vector<ComponentSpec> family(first, next);
    text += fmt::format("\n### {}\n\n{}\n{}", listed(names_of(family, &ComponentSpec::name)), first->about,
                        key_table(family));
  }
  return text;
}

std::string optimizer_tables() {
  std::string text;
  for (const OptimizerSpec& spec : optimizers()) {
    text += fmt::format("\n### {}\n\n{}\n{}{}", spec.name, spec.about, key_table({spec}),
                        tensor_table("State", "optimizer.PARAMETER.", spec.moments));
  }
  return text;
}

// By what their marks say.
std::map<std::string, std::string> all_tables() {
  std::map<std::string, std::string> tables = {{"trunks", trunk_tables()}, {"optimizers", optimizer_tables()}};
  std::string& overview = tables["methods"] = "\n| `method` | Objective |\n|---|---|\n";
  for (const MethodSpec& spec : methods()) {
    overview += fmt::format("| `{}` | {} |\n", spec.name, spec.about);
    tables["method " + spec.name] = method_tables(spec);
  }
  return tables;
}

// Removes from `tables` those that the page has.
std::string filled(std::string page, std::map<std::string, std::string>& tables) {
  std::erase_if(tables, [&](const auto& table) {
    const std::string mark = fmt::format("<!-- spec: {} -->\n", table.first);
    const size_t at = page.find(mark);
    const size_t end = page.find("<!-- end -->", at);
    if (end != std::string::npos) page.replace(at, end - at, mark + table.second + "\n");
    return end != std::string::npos;
  });
  return page;
}

int fill_pages(Names pages) {
  const bool only_checks = std::erase(pages, "--check") > 0;
  std::map<std::string, std::string> tables = all_tables();
  Names stale;
  for (const std::string& path : pages) {
    const std::string before = read_file(path, 1 << 20);
    const std::string after = filled(before, tables);
    if (after != before && only_checks) stale.push_back(path);
    if (after != before && !only_checks) write_file(path, {after});
  }
  if (!stale.empty())
    tell("error: the tables of " + listed(stale) + " differ from the specs\n  fix: run tools/docs tables");
  for (const auto& [what, table] : tables)
    tell(fmt::format("error: no page has the table of {0}\n  fix: add the lines <!-- spec: {0} --> and <!-- end -->",
                     what));
  return stale.empty() && tables.empty() ? 0 : 1;
}

}  // namespace
}  // namespace core

int main(int argc, char** argv) try {
  return core::fill_pages({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}

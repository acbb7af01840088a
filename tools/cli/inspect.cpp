#include <fmt/format.h>

#include "core/files/digest.hpp"
#include "core/hooks/catalog.hpp"
#include "core/store/json.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

using core::Json;
using core::Names;

Names spelt(const std::vector<core::Method>& methods, bool optional) {
  Names texts;
  for (const core::Method& method : methods) {
    if (method.optional == optional) texts.push_back(method.spelt());
  }
  return texts;
}

Json describe(const core::HookFile& file) {
  const core::Manifest& manifest = file.manifest;
  Names events;
  for (const core::Event event : manifest.events) events.emplace_back(name_of(event));
  Json options = Json::array();
  for (const core::OptionSpec& option : manifest.options) {
    const core::Key& key = option.key;
    options.push_back({{"name", key.name},
                       {"type", option.type},
                       {"default", key.fallback},
                       {"help", option.help},
                       {"required", key.required},
                       {"min", key.min},
                       {"max", key.max},
                       {"choices", key.words},
                       {"rare", option.rare}});
  }
  const std::array<Json, 3> external = {Json(), "skip", "rehearse"};
  return {{"name", manifest.name},
          {"version", manifest.version},
          {"about", manifest.about},
          {"abi", manifest.abi},
          {"path", file.path.string()},
          {"digest", core::digest_of({core::MappedFile(file.path).bytes()})},
          {"events", events},
          {"provides", spelt(manifest.provides, false)},
          {"requires", spelt(manifest.requirements, false)},
          {"optional", spelt(manifest.requirements, true)},
          {"outputs", manifest.outputs},
          {"before", manifest.before},
          {"after", manifest.after},
          {"external", external.at(static_cast<size_t>(manifest.external))},
          {"libtorch", manifest.libtorch.empty() ? Json() : Json(manifest.libtorch)},
          {"state", manifest.state_version == 0
                        ? Json()
                        : Json{{"version", manifest.state_version}, {"oldest", manifest.oldest_state}}},
          {"options", options}};
}

void print_hook(const core::HookFile& file) {
  const core::Manifest& manifest = file.manifest;
  const Json facts = describe(file);
  const auto row = [](std::string_view name, const std::string& text) { print(fmt::format("  {:<10}{}", name, text)); };
  print(fmt::format("{} {}: {}", manifest.name, manifest.version, manifest.about));
  row("file", core::shown(file.path));
  row("abi", std::to_string(manifest.abi));
  for (const char* key : {"digest", "external", "libtorch"}) {
    if (facts[key].is_string()) row(key, facts[key]);
  }
  for (const char* key : {"events", "outputs", "before", "after"}) {
    if (!facts[key].empty()) row(key, core::listed(facts[key]));
  }
  for (const char* key : {"provides", "requires", "optional"}) {
    for (const Json& method : facts[key]) row(key, method);
  }
  if (manifest.state_version != 0) {
    row("state", fmt::format("writes version {}, reads from {} on", manifest.state_version, manifest.oldest_state));
  }
  for (const core::OptionSpec& option : manifest.options) {
    const core::Key& key = option.key;
    row("option", fmt::format("{}: {} ({})", key.name, key.required ? "required" : core::in_quotes(key.fallback),
                              option.role == core::Role::kValue ? key.expectation() : option.type));
    if (!option.help.empty()) row("", "  " + option.help);
  }
}

}  // namespace

int inspect(const Arguments& arguments) {
  if (!arguments.subject().empty()) {
    const core::HookFile file = core::find_hook(arguments.subject(), {});
    if (arguments.has("json")) std::fputs(core::to_text(describe(file)).c_str(), stdout);
    if (!arguments.has("json")) print_hook(file);
    return kDone;
  }
  core::Problems strays;
  Json all = Json::array();
  for (const core::HookFile& file : core::known_hooks(strays)) {
    const core::Manifest& manifest = file.manifest;
    if (arguments.has("json")) {
      all.push_back(describe(file));
    } else {
      print(fmt::format("{:<16} {:<7} {}{}", manifest.name, manifest.version, manifest.about,
                        file.is_stock ? "" : " (" + core::shown(file.path) + ")"));
    }
  }
  if (arguments.has("json")) std::fputs(core::to_text(all).c_str(), stdout);
  for (const core::Problem& stray : strays) core::tell("warning: " + stray.text);
  return kDone;
}

}  // namespace cli

#include "tests/fuzz/targets.hpp"

#include <algorithm>

#include "core/config/layers.hpp"
#include "core/config/settings.hpp"
#include "core/config/yaml.hpp"
#include "core/hooks/manifest/manifest.hpp"
#include "core/hooks/native/elf.hpp"
#include "tests/fuzz/checks.hpp"

namespace fuzz {
namespace {

core::Node parse(const std::string& text, core::Problems& problems) {
  return core::parse_yaml(text, std::make_shared<const core::Source>("run.yaml", "/work"), problems);
}

}  // namespace

bool elf(std::string_view bytes) {
  const std::string subject = "file";
  const bool links = is_accepted([&](core::Problems&) { core::read_linkage(bytes, subject); });
  return is_accepted([&](core::Problems&) {
           const std::string_view text = core::find_manifest(bytes, subject);
           require(text.data() >= bytes.data() && text.data() + text.size() <= bytes.data() + bytes.size(),
                   "the note lies outside");
         }) &&
         links;
}

bool manifest(std::string_view bytes) {
  return is_accepted([&](core::Problems&) {
    const core::Manifest read = core::parse_manifest(bytes, "file");
    require(read.exports.size() == read.events.size() + read.provides.size(), "an export is unaccounted for");
    require(read.imports.size() == read.options.size() + read.requirements.size(), "an import is unaccounted for");
    for (const core::HookMethod& method : read.requirements) {
      const std::optional<core::HookMethod> again = core::parse_hook_method(method.spelt());
      require(again && again->signature == method.signature, "a signature does not read back");
    }
    core::Problems missing;
    core::read_section({"plugins.x", read.keys()}, {}, missing);
    const auto may_miss = [](const core::OptionSpec& each) {
      return each.key.required || each.key.type == core::Type::kSecret;
    };
    require(std::ssize(missing) <= std::ranges::count_if(read.options, may_miss),
            "a default that was accepted is refused");
  });
}

bool config(std::string_view bytes) {
  return is_accepted([&](core::Problems& problems) {
    std::string_view rest = bytes;
    const auto next = [&] {
      const std::string part(rest.substr(0, rest.find('\0')));
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
      return part;
    };
    core::Node node = parse(next(), problems);
    if (!node.is_map()) node = core::Node::map();
    while (!rest.empty()) core::apply_set(node, next(), problems);
    const core::Settings settings = core::read_settings(node, problems);
    if (!problems.empty()) return;

    // The resolved config is runnable as it is, and means the same.
    const std::string written = core::to_yaml(settings.written);
    core::Problems second;
    core::Settings again;
    core::collect(second, [&] { again = core::read_settings(parse(written, second), second); });
    require(second.empty(), "the resolved config is refused:\n" + written + core::Refusal(second).what());
    require(core::differences(settings.written, again.written).empty(),
            "the resolved config means something else:\n" + written);
  });
}

}  // namespace fuzz

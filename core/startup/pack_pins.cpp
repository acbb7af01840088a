#include "core/startup/pack_pins.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/config/yaml.hpp"
#include "core/startup/earlier_config.hpp"
#include "core/store/checkpoint.hpp"
#include "core/store/run_folder.hpp"

namespace core {
namespace {

constexpr size_t kMaxEarlierConfigBytes = size_t{256} << 20;
constexpr std::string_view kPinComment = "# Uses files of ";

template <class Read>
std::string or_nothing(const Read& read) {
  try {
    return read();
  } catch (const std::exception&) {
    return "";
  }
}

std::map<std::string, packs::Reference> pins_in(const std::string& config) {
  std::map<std::string, packs::Reference> pins;
  if (config.find("@sha256:") == std::string::npos) return pins;
  const auto add = [&](const std::string& text) {
    if (text.starts_with('/') || text.find('@') == std::string::npos) return;
    const packs::Reference pack = packs::parse_reference(text, {});
    pins.emplace(pack.name, pack);
  };
  Problems ignored;
  collect(ignored, [&] {
    std::istringstream lines(config);
    for (std::string line; std::getline(lines, line) && line.starts_with(kPinComment);)
      add(line.substr(kPinComment.size(), line.find(',') - kPinComment.size()));
    const Node root = parse_yaml(config, std::make_shared<const Source>("the earlier config"), ignored);
    for (const Node& instance : root["plugins"].children) {
      const std::string& use = instance["use"].text;
      add(use.substr(0, use.rfind('/')));
    }
  });
  return pins;
}

}  // namespace

PackPins pins_of_earlier_run(const fs::path& out, const std::string& resume, bool overwrite) {
  if (!resume.empty() && resume != "auto" && resume != "never") {
    // When the command is repeated, that checkpoint may be gone.
    const std::string config = config_of_checkpoint(resolve_path(resume, {}));
    if (!config.empty()) return {pins_in(config)};
  }
  const std::string config = or_nothing([&] { return read_file(out / "config.yaml", kMaxEarlierConfigBytes); });
  PackPins pins{pins_in(config)};
  if (pins.by_name.empty()) return {};
  const EarlierRun earlier = look_into(out, {});
  const bool never_began =
      earlier.status == "failed" && earlier.steps == 0 && list_checkpoints(out / "checkpoints").empty();
  if (!earlier.record || never_began) return {};
  if (!overwrite) return pins;
  // The flag applies once: the same command again goes on with a run that it began and that has not ended.
  const bool has_ended = earlier.status == "finished" || earlier.status == "stopped";
  if (has_ended || std::ranges::count(earlier.record->command, "--overwrite") == 0) return {};
  pins.only_for_config = config;
  return pins;
}

std::string pin_comments(packs::RunPacks& packs) {
  std::string lines;
  for (const auto& [name, pack] : packs.with_files_used()) {
    lines += fmt::format("{}{}, signed by {}\n", kPinComment, on_one_line(packs.resolver().pinned(*pack)),
                         pack->signer.value().described());
  }
  return lines;
}

}  // namespace core

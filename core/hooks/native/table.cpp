#include "core/hooks/native/table.hpp"

#include <fmt/format.h>

#include <cstddef>

namespace core {
namespace {

constexpr size_t kMaxSelfBytes = size_t{1} << 30;

std::string fault_of(const sslrun_hook& table, const HookFile& file) {
  const Manifest& manifest = file.manifest;
  const bool has_state = manifest.state_version != 0;
  const size_t least =
      has_state ? offsetof(sslrun_hook, load_state) + sizeof table.load_state : offsetof(sslrun_hook, save_state);
  if (table.size < least) return fmt::format("is too short: {} bytes, expected at least {}", table.size, least);
  if (table.abi != manifest.abi)
    return fmt::format("has ABI {}, expected {} as in its manifest", table.abi, manifest.abi);
  const auto* text = static_cast<const char*>(table.manifest.data);
  if (text == nullptr || std::string_view(text, table.manifest.count) != file.manifest_text) {
    return "points to another manifest than the one that was read from the file";
  }
  if (table.self_size > kMaxSelfBytes)
    return fmt::format("asks for {} bytes, past the limit of {}", table.self_size, kMaxSelfBytes);
  if (table.create == nullptr || table.destroy == nullptr) return "lacks create or destroy";
  if (has_state && (table.save_state == nullptr || table.load_state == nullptr)) {
    return "lacks save_state or load_state, though its manifest declares state";
  }
  const size_t count = table.exports != nullptr ? table.export_count : 0;
  for (size_t i = 0; i < manifest.exports.size(); ++i) {
    const sslrun_export entry = i < count ? table.exports[i] : sslrun_export{};
    if (entry.function == nullptr || entry.name == nullptr || entry.name != manifest.exports[i]) {
      return fmt::format("lacks {} as export {}, though its manifest declares it", manifest.exports[i], i + 1);
    }
  }
  if (count > manifest.exports.size()) {
    return fmt::format("has {} exports, and its manifest declares {}", count, manifest.exports.size());
  }
  return "";
}

}  // namespace

void check_against_manifest(const sslrun_hook* table, const HookFile& file) {
  const std::string fault = table == nullptr ? "is NULL" : fault_of(*table, file);
  if (fault.empty()) return;
  throw Refusal(Problem{fmt::format("hook file {}: its table {}", shown(file.path), fault),
                        "declare the hook with SSLRUN_HOOK, which makes the table and the manifest together"});
}

}  // namespace core

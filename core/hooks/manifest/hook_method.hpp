// Hook methods as manifests spell them: checkpoint_model(str) -> str.
#pragma once

#include <sslrun/hook.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace core {

constexpr size_t kMaxArguments = 16;

// Types are the tags of sslrun_value.
struct Signature {
  std::vector<uint32_t> arguments{};
  uint32_t result = SSLRUN_NONE;

  bool operator==(const Signature&) const = default;
};

struct HookMethod {
  std::string name;
  Signature signature;
  bool optional = false;       // of a requirement
  bool is_collective = false;  // of a host service that all ranks must call together

  std::string spelt() const;
  bool is_service() const { return name.starts_with("host."); }
};

// Spaces do not count. Nothing if the text is no method.
std::optional<HookMethod> parse_hook_method(std::string_view text);

std::string_view type_name(uint32_t type);

// The host.* methods of hook.h.
const std::vector<HookMethod>& host_services();

}  // namespace core

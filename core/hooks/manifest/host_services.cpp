#include "core/hooks/manifest/hook_method.hpp"

namespace core {

const std::vector<HookMethod>& host_services() {
  static const std::vector<HookMethod> all = [] {
    std::vector<HookMethod> services;
    const auto add = [&](const char* spelling, bool is_collective) {
      services.emplace_back(parse_hook_method(spelling).value()).is_collective = is_collective;
    };
    // The build writes a call of `add` for each SSLRUN_HOST_ line of hook.h.
#include "generated/host_services.inc"
    return services;
  }();
  return all;
}

}  // namespace core

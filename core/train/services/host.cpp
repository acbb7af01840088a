#include "core/train/services/host.hpp"

#include <algorithm>

namespace core {

void offer_services(const Host& host) {
#define SERVICE_FILE(name) offer_##name(host);
#include "generated/service_files.inc"
#undef SERVICE_FILE

  Names declared = names_of(host_services(), &HookMethod::name);
  std::ranges::sort(declared);
  Names unmatched;
  std::ranges::set_symmetric_difference(declared, keys_of(host.runtime.services), std::back_inserter(unmatched));
  if (!unmatched.empty()) throw std::logic_error("hook.h and the host's services differ in " + listed(unmatched));
}

}  // namespace core

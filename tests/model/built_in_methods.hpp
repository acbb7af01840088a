#pragma once

#include "core/config/components.hpp"

namespace support {

// All but `python`, whose heads and loss are the user's. tests/python has its tests.
inline core::Names built_in_methods() {
  core::Names names = core::names_of(core::methods(), &core::ComponentSpec::name);
  std::erase(names, "python");
  return names;
}

}  // namespace support

#pragma once

#include <algorithm>

#include "core/config/keys.hpp"

namespace core {

// For a flag that may also be unset, or a word such as `auto`. It is then neither true nor false.
inline bool is_set_to(const Options& options, std::string_view name, bool value) {
  return std::ranges::count(options[name].items, Scalar(value)) > 0;
}

}  // namespace core

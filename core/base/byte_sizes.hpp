#pragma once

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace core {

// "340 bytes", "12.5 MB".
inline std::string in_bytes(int64_t bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  double size = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGTP";
  for (; size >= 1000 && unit[1] != 0; ++unit) size /= 1000;
  return fmt::format("{:.1f} {}B", size, *unit);
}

}  // namespace core

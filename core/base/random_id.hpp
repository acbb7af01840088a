#pragma once

#include <fmt/format.h>

#include <random>

namespace core {

// 16 hexadecimal digits, which no seed decides.
inline std::string random_id() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}", device(), device());
}

}  // namespace core

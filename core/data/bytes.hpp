// Numbers in files.
#pragma once

#include <cstdint>
#include <string_view>

namespace core {

// Zero if it does not lie wholly within the bytes.
template <class Number>
Number number_at(std::string_view bytes, uint64_t at, bool is_big_endian = false) {
  if (at > bytes.size() || bytes.size() - at < sizeof(Number)) return 0;
  uint64_t number = 0;
  for (size_t i = 0; i < sizeof(Number); ++i)
    number = (number << 8) | static_cast<uint8_t>(bytes[at + (is_big_endian ? i : sizeof(Number) - 1 - i)]);
  return static_cast<Number>(number);
}

// Whether `count` items of `size` bytes, from `at` on, lie within the bytes.
inline bool lies_within(std::string_view bytes, uint64_t at, uint64_t count, uint64_t size = 1) {
  return at <= bytes.size() && count <= (bytes.size() - at) / size;
}

}  // namespace core

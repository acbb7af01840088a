#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace core {

// Reads on from a file's name: "is cut off", "is damaged: ...".
struct GzipError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// By its content, and only if it is long enough to have a trailer.
bool is_gzip(std::string_view bytes);

// Of the last member's unpacked bytes. The size is modulo 2^32.
struct GzipTrailer {
  uint32_t crc;
  uint32_t size;
};

GzipTrailer read_trailer(std::string_view bytes);

// The first `most` unpacked bytes, or all if there are fewer. Memory grows only with what is really there.
std::string gunzip(std::string_view bytes, size_t most);

}  // namespace core

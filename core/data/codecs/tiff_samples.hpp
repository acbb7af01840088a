// The numbers that a TIFF can hold, and how each kind becomes a value of one of the three depths.
#pragma once

#include "core/data/image.hpp"

namespace core {

// Of the bits of a float16.
float half_as_float(uint64_t word);

struct TiffSample {
  enum class Kind { kUnsigned, kSigned, kFloat };

  // From the tags SampleFormat and BitsPerSample. Throws BadImage for a kind that cannot be read.
  static TiffSample of(uint16_t format, uint16_t bits);

  // Up to 16 bits without a sign stay whole numbers. All else becomes floats.
  Depth depth() const;

  // Whether a stored sample is a value of that depth already.
  bool is_ready() const {
    return bits == 8 * static_cast<int>(depth()) && (kind == Kind::kFloat) == (depth() == Depth::kF32);
  }

  // The first `count` samples of a row, as libtiff gives it, with their numbers unchanged.
  void unpack(const char* row, int64_t count, void* out) const;

  bool operator==(const TiffSample&) const = default;

  Kind kind = Kind::kUnsigned;
  int bits = 8;
};

}  // namespace core

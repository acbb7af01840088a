#include "core/data/codecs/tiff_samples.hpp"

#include <fmt/format.h>
#include <tiff.h>

#include <bit>
#include <cmath>

#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

// libtiff puts samples of whole bytes into the machine's order. The others are packed from each byte's high bits down.
uint64_t sample_bits_at(const char* row, int64_t index, int bits) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t word = 0;
  const int64_t end = (index + 1) * bits;
  for (int64_t byte = index * bits / 8, shift = 0; 8 * byte < end; ++byte, shift += 8) {
    const uint64_t next = static_cast<uint8_t>(row[byte]);
    word = bits % 8 == 0 ? word | (next << shift) : (word << 8) | next;
  }
  return bits % 8 == 0 ? word : (word >> (-end & 7)) & ((uint64_t{1} << bits) - 1);
}

float sample_as_float(uint64_t word, const TiffSample& sample) {
  const int spare = 64 - sample.bits;
  if (sample.kind == TiffSample::Kind::kUnsigned) return static_cast<float>(word);
  if (sample.kind == TiffSample::Kind::kSigned) return static_cast<float>(static_cast<int64_t>(word << spare) >> spare);
  if (sample.bits == 16) return half_as_float(word);
  return sample.bits == 32 ? std::bit_cast<float>(static_cast<uint32_t>(word))
                           : nearest_float(std::bit_cast<double>(word));
}

}  // namespace

float half_as_float(uint64_t word) {
  const auto exponent = static_cast<uint32_t>((word >> 10) & 0x1f);
  const auto fraction = static_cast<uint32_t>(word & 0x3ff);
  const float size =
      exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                    : std::bit_cast<float>(((exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23) | (fraction << 13));
  return (word & 0x8000) != 0 ? -size : size;
}

TiffSample TiffSample::of(uint16_t format, uint16_t bits) {
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
    throw BadImage("is a TIFF of complex numbers, expected integers or floats");
  if (format == SAMPLEFORMAT_IEEEFP) {
    if (bits == 16 || bits == 32 || bits == 64) return {Kind::kFloat, bits};
    throw BadImage(fmt::format("is a TIFF of {}-bit floats, expected 16, 32 or 64 bits", bits));
  }
  // libtiff and tifffile put the three bytes in opposite orders.
  if (bits == 24)
    throw BadImage("is a TIFF of 24-bit integers, whose order of bytes is unclear; expected 16 or 32 bits");
  if (bits == 0 || (bits > 32 && bits != 64))
    throw BadImage(fmt::format("is a TIFF of {}-bit integers, expected 1 to 32 bits, or 64", bits));
  return {format == SAMPLEFORMAT_INT ? Kind::kSigned : Kind::kUnsigned, bits};
}

Depth TiffSample::depth() const {
  return kind != Kind::kUnsigned || bits > 16 ? Depth::kF32 : bits > 8 ? Depth::kU16 : Depth::kU8;
}

void TiffSample::unpack(const char* row, int64_t count, void* out) const {
  with_type_of(depth(), [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t word = sample_bits_at(row, i, bits);
      if constexpr (std::is_floating_point_v<T>) {
        static_cast<T*>(out)[i] = sample_as_float(word, *this);
      } else {
        static_cast<T*>(out)[i] = static_cast<T>(word);
      }
    }
  });
}

}  // namespace core

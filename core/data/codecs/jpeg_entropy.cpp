#include "core/data/codecs/jpeg_entropy.hpp"

#include <algorithm>

namespace core {
namespace {

constexpr size_t kScanPadding = 512;  // a block has 64 symbols of at most 31 bits
constexpr uint8_t kFirstRestart = 0xd0;

}  // namespace

std::optional<JpegScan> unstuff_scan(std::string_view stored, Buffer& buffer) {
  auto* const bytes = buffer.hold<uint8_t>(static_cast<int64_t>(stored.size() + kScanPadding));
  JpegScan scan{bytes, {0}};
  size_t size = 0;
  while (true) {
    const size_t plain = stored.find('\xff');
    const size_t after = stored.find_first_not_of('\xff', plain);
    if (after == std::string_view::npos) return std::nullopt;
    std::memcpy(bytes + size, stored.data(), plain + 1);
    const auto marker = static_cast<uint8_t>(stored[after]);
    stored.remove_prefix(after + 1);
    size += plain + (marker == 0 ? 1 : 0);
    if (marker == 0) continue;
    const bool is_next_restart = marker == kFirstRestart + ((scan.starts.size() - 1) % 8);
    scan.starts.push_back(size);
    if (is_next_restart) continue;
    if (marker / 8 == kFirstRestart / 8) return std::nullopt;
    std::fill_n(bytes + size, kScanPadding, 0);
    return scan;
  }
}

bool HuffmanTable::build(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols) {
  std::ranges::copy(symbols, symbols_.begin());
  uint32_t code = 0;
  uint32_t place = 0;
  for (uint8_t bits = 1; bits <= 16; ++bits, code *= 2) {
    offsets_[bits] = place - code;
    ends_[bits] = code + counts[bits - 1];
    if (ends_[bits] > (1U << bits) || place + counts[bits - 1] > symbols.size()) return false;
    for (; code < ends_[bits]; ++code, ++place) {
      if (bits > kLookupBits) continue;
      std::fill_n(&short_codes_[code << (kLookupBits - bits)], 1 << (kLookupBits - bits), Code{bits, symbols[place]});
    }
  }
  return true;
}

void HuffmanTable::build_skips() {
  for (size_t start = 0; start < skips_.size(); ++start) {
    Skip skip;
    while (skip.bits < kLookupBits && skip.coefficients < Skip::kEndsBlock) {
      const Code code = short_codes_[(start << skip.bits) % short_codes_.size()];
      const bool ends_block = code.symbol % 16 == 0 && code.symbol != 0xf0;
      const int coefficients = ends_block ? 0 : (code.symbol / 16) + 1;
      if (code.bits == 0 || skip.bits + code.bits > int{kLookupBits} || skip.coefficients + coefficients >= 64) break;
      skip.bits += code.bits + (code.symbol % 16);
      skip.coefficients += ends_block ? Skip::kEndsBlock : coefficients;
    }
    skips_[start] = skip.bits == 0 ? Skip{0, Skip::kTooLong} : skip;
  }
}

HuffmanTable::Code HuffmanTable::long_code_at(uint64_t word) const {
  for (uint8_t bits = kLookupBits + 1; bits <= 16; ++bits) {
    const auto code = static_cast<uint32_t>(word >> (64 - bits));
    if (code < ends_[bits]) return {bits, symbols_[(code + offsets_[bits]) % symbols_.size()]};
  }
  return {};
}

}  // namespace core

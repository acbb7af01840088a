// The Huffman-coded data of a baseline JPEG (ITU T.81, annexes C and F), for a reader that wants few of its values.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "core/data/image.hpp"

namespace core {

// A scan without its markers and stuffed zeros.
struct JpegScan {
  const uint8_t* bytes = nullptr;  // after the last interval, more than one block's worth can be read
  std::vector<size_t> starts;      // of each restart interval, and then the end of the last
};

// `stored` begins after the scan's header. Nothing if the scan has no end, or its restart markers are out of order.
std::optional<JpegScan> unstuff_scan(std::string_view stored, Buffer& buffer);

// It shows the next bits at the top of a word, and checks no bounds.
class JpegBits {
 public:
  explicit JpegBits(const uint8_t* start) : next_(start) { refill(); }

  // At least 56 are valid after `refill`, and so at least 25 after any one symbol with its value.
  uint64_t word() const { return word_; }

  void refill() {
    uint64_t more = 0;
    std::memcpy(&more, next_, sizeof more);
    word_ |= __builtin_bswap64(more) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  void drop(unsigned bits) {
    word_ <<= bits;
    count_ -= bits;
  }

  // A value of `bits` bits, from 0 to 15. Those that start with 0 are negative.
  int take_value(unsigned bits) {
    const auto raw = static_cast<int>(word_ >> 1 >> (63 - bits));
    const int is_negative = static_cast<int>(word_ >> 63) - 1;
    drop(bits);
    return raw - (is_negative & ((1 << bits) - 1));
  }

  // After the last byte of which a bit was dropped.
  const uint8_t* end_of_read() const { return next_ - (count_ / 8); }

 private:
  const uint8_t* next_;
  uint64_t word_ = 0;
  unsigned count_ = 0;
};

class HuffmanTable {
 public:
  static constexpr unsigned kLookupBits = 12;

  struct Code {
    uint8_t bits = 0;  // 0 for no code
    uint8_t symbol = 0;
  };

  // All the AC symbols whose codes lie in the next kLookupBits, with their values.
  struct Skip {
    static constexpr uint8_t kTooLong = 64;
    static constexpr uint8_t kEndsBlock = 128;

    uint8_t bits = 0;
    uint8_t coefficients = 0;  // fewer than 64, and perhaps plus kEndsBlock; or kTooLong
  };

  // `counts` has how many codes there are of 1 to 16 bits. False if they are no prefix code.
  bool build(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols);
  void build_skips();

  Code code_at(uint64_t word) const {
    const Code code = short_codes_[word >> (64 - kLookupBits)];
    return code.bits != 0 ? code : long_code_at(word);
  }

  Skip skip_at(uint64_t word) const { return skips_[word >> (64 - kLookupBits)]; }

 private:
  Code long_code_at(uint64_t word) const;

  std::array<Code, 1 << kLookupBits> short_codes_{};
  std::array<Skip, 1 << kLookupBits> skips_{};
  std::array<uint32_t, 17> ends_{};     // for each length, the code after its last
  std::array<uint32_t, 17> offsets_{};  // from such a code to the place of its symbol
  std::array<uint8_t, 256> symbols_{};
};

}  // namespace core

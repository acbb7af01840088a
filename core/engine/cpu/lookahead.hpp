// Fetches the memory that a thread will need next, a little before each tile. Packing otherwise spends most of its time
// waiting for memory that a product, which needs almost none, could have brought in. Only kernels include this.
#pragma once

#include <array>
#include <cstdint>

namespace core {

class Lookahead {
 public:
  // What is added is spread over so many calls of `fetch`.
  explicit Lookahead(int64_t calls = 1) : calls_(calls) {}

  // `rows` stretches of `length` elements each. There is room for four such regions.
  template <class T>
  void add(const T* first, int64_t rows, int64_t length, int64_t stride) {
    constexpr auto kSize = static_cast<int64_t>(sizeof(T));
    if (rows <= 0 || length <= 0) return;
    regions_.at(count_++) = {reinterpret_cast<const char*>(first), rows, length * kSize, stride * kSize};
    per_call_ += (rows * length * kSize / (kLine * calls_)) + 1;
  }

  void fetch() {
    for (int64_t lines = 0; lines < per_call_ && count_ > 0; ++lines) {
      Region& region = regions_[count_ - 1];
      __builtin_prefetch(region.row + done_, 0, 2);
      done_ += kLine;
      if (done_ < region.bytes) continue;
      done_ = 0;
      if (--region.rows > 0) {
        region.row += region.stride;
      } else {
        --count_;
      }
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  struct Region {
    const char* row;
    int64_t rows;
    int64_t bytes;
    int64_t stride;
  };

  std::array<Region, 4> regions_{};
  size_t count_ = 0;
  int64_t done_ = 0;  // bytes of the last region's row
  int64_t calls_;
  int64_t per_call_ = 0;
};

}  // namespace core

#include "core/engine/cpu/int16.hpp"

#include <algorithm>
#include <exception>

#ifdef __x86_64__
#include "core/engine/cpu/vectors.hpp"

namespace core {
namespace {

// Each value fits 16 bits, and a product of two lengths fits 32 even if one of them is twice this. Both leave room for
// what rounding adds.
constexpr float kLength = 32000;
constexpr float kLeastSquares = 1e-32F;  // more than all the squares that underflow
constexpr int64_t kFloats = kLanes<Avx2>;

// NOLINTBEGIN(*-avoid-c-arrays): std::array drops a vector's attributes

[[FOR_AVX2]] __m256 scales_for(__m256 squares) { return _mm256_sqrt_ps(squares + kLeastSquares) * (1 / kLength); }

[[FOR_AVX2]] __m256 load(const void* from) { return _mm256_loadu_ps(static_cast<const float*>(from)); }
[[FOR_AVX2]] __m256i load_words(const Word* from) { return reinterpret_cast<__m256i>(load(from)); }
[[FOR_AVX2]] void store_words(Word* to, __m256i words) { _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), words); }

[[FOR_AVX2]] __m256 broadcast(const Word* from) {
  float value = 0;
  std::memcpy(&value, from, sizeof value);
  return _mm256_set1_ps(value);
}

[[FOR_AVX2]] __m256i rounded(const void* from, __m256 factors) { return _mm256_cvtps_epi32(load(from) * factors); }

// The sum of squares of each of eight rows. Where there are fewer, the last stands in.
[[FOR_AVX2]] __m256 squares_of_rows(const float* first, int64_t stride, int64_t rows, int64_t columns) {
  __m256 sums[kFloats] = {};
  for (int64_t column = 0; column < columns; column += kFloats) {
#pragma GCC unroll 8
    for (int64_t row = 0; row < kFloats; ++row) {
      const __m256 values = load(first + (std::min(row, rows - 1) * stride) + column);
      sums[row] = _mm256_fmadd_ps(values, values, sums[row]);
    }
  }
  const __m256 upper = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
  const __m256 lower = _mm256_hadd_ps(_mm256_hadd_ps(sums[4], sums[5]), _mm256_hadd_ps(sums[6], sums[7]));
  return _mm256_blend_ps(upper, lower, 0xf0) + _mm256_permute2f128_ps(upper, lower, 0x21);
}

[[FOR_AVX2]] void round_row(const float* values, int64_t count, float scale, float factor, Word* room) {
  Word* words = room + kLineWords;
  words[-1] = std::bit_cast<Word>(scale);
  const __m256 factors = _mm256_set1_ps(factor);
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; i += 2 * kFloats, words += kFloats) {
    const __m256i mixed = _mm256_packs_epi32(rounded(values + i, factors), rounded(values + i + kFloats, factors));
    store_words(words, _mm256_permute4x64_epi64(mixed, 0xd8));
  }
}

// Twelve sums and two columns leave two registers, and the compiler would spill some by reordering these.
[[FOR_AVX2]] void add_products(__m256i& left, __m256i& right, __m256 word, __m256i first, __m256i second) {
  __m256i product;
  asm("vpmaddwd %[first], %[word], %[product]\n"
      "vpmaddwd %[second], %[word], %[word]\n"
      "vpaddd %[product], %[left], %[left]\n"
      "vpaddd %[word], %[right], %[right]"
      : [left] "+x"(left), [right] "+x"(right), [word] "+x"(word), [product] "=&x"(product)
      : [first] "x"(first), [second] "x"(second));
}

template <int64_t kRows>
[[FOR_AVX2]] void multiply(const Tile& tile) {
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) return multiply<kRows - 1>(tile);
  }
  const auto* const all_a = static_cast<const Word*>(tile.a);
  const auto* const all_b = static_cast<const Word*>(tile.b);
  auto* const c = static_cast<float*>(tile.c);
  const int64_t a_row = tile.a_row;
  const int64_t c_row = tile.c_row;
  __m256i sums[kRows][2];
#pragma GCC unroll 6
  for (int64_t row = 0; row < kRows; ++row) {
    sums[row][0] = sums[row][1] = _mm256_setzero_si256();
    __builtin_prefetch(c + (row * c_row));
  }
  for (const Run& run : tile.runs) {
    const Word* a = all_a + run.a;
    const Word* b = all_b + run.b;
#pragma GCC unroll 2
    for (const Word* end = b + (run.length * kInt16Columns); b != end; a += tile.a_step, b += kInt16Columns) {
      const __m256i first = load_words(b);
      const __m256i second = load_words(b + kFloats);
#pragma GCC unroll 6
      for (int64_t row = 0; row < kRows; ++row)
        add_products(sums[row][0], sums[row][1], broadcast(a + (row * a_row)), first, second);
    }
  }
  const Word* const a_scales = all_a - tile.a_step;
  const __m256 b_scales[] = {load(all_b - kInt16Columns), load(all_b - kFloats)};
  const Addend addend = tile.addend;
#pragma GCC unroll 6
  for (int64_t row = 0; row < kRows; ++row) {
    const __m256 scale = broadcast(a_scales + (row * a_row));
#pragma GCC unroll 2
    for (int64_t half = 0; half < 2; ++half) {
      const __m256 before =
          addend.data != nullptr ? load(addend.data + (row * addend.row) + (half * kFloats)) : __m256{};
      _mm256_storeu_ps(c + (row * c_row) + (half * kFloats),
                       _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[row][half]) * b_scales[half], scale, before));
    }
  }
}

[[FOR_AVX2]] void round_panel(const Word* panel, int64_t depth, Word* room) {
  // Several sums for each half of a line, so that none waits for the last.
  constexpr int64_t kSums = 8;
  __m256 sums[kSums] = {};
  const Word* const end = panel + (depth * kLineWords);
  const Word* next = panel;
  for (; end - next >= kSums * kFloats; next += kSums * kFloats) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSums; ++i)
      sums[i] = _mm256_fmadd_ps(load(next + (i * kFloats)), load(next + (i * kFloats)), sums[i]);
  }
  __m256 squares[] = {(sums[0] + sums[2]) + (sums[4] + sums[6]), (sums[1] + sums[3]) + (sums[5] + sums[7])};
  for (; next != end; next += kLineWords) {
    squares[0] = _mm256_fmadd_ps(load(next), load(next), squares[0]);
    squares[1] = _mm256_fmadd_ps(load(next + kFloats), load(next + kFloats), squares[1]);
  }
  const __m256 scales[] = {scales_for(squares[0]), scales_for(squares[1])};
  const __m256 factors[] = {1 / scales[0], 1 / scales[1]};
  Word* words = room + kLineWords;
  for (int64_t term = 0; term < depth; term += 2, panel += 2 * kLineWords, words += kLineWords) {
#pragma GCC unroll 2
    for (int64_t half = 0; half < 2; ++half) {
      const Word* lower = panel + (half * kFloats);
      const __m256i upper = term + 1 < depth ? rounded(lower + kLineWords, factors[half]) : __m256i{};
      store_words(words + (half * kFloats),
                  _mm256_blend_epi16(rounded(lower, factors[half]), _mm256_slli_epi32(upper, 16), 0xaa));
    }
  }
  std::memcpy(room, &scales, sizeof scales);
}

[[FOR_AVX2]] void round_rows(const float* first, int64_t stride, int64_t rows, int64_t columns, Word* room,
                             int64_t room_stride) {
  for (int64_t row = 0; row < rows; row += kFloats) {
    const __m256 scales = scales_for(squares_of_rows(first + (row * stride), stride, rows - row, columns));
    const __m256 factors = 1 / scales;
    for (int64_t i = 0; i < std::min(kFloats, rows - row); ++i)
      round_row(first + ((row + i) * stride), columns, scales[i], factors[i], room + ((row + i) * room_stride));
  }
}

[[FOR_AVX2]] void round_pixels(const float* first, int64_t pixels, int64_t channels, int64_t taps, Word* room) {
  __v8su bits{};  // of the longest pixels' squares, since as an integer a NaN is the largest
  for (int64_t pixel = 0; pixel < pixels; pixel += kFloats) {
    const auto squares =
        reinterpret_cast<__v8su>(squares_of_rows(first + (pixel * channels), channels, pixels - pixel, channels));
    bits = squares > bits ? squares : bits;
  }
  Word longest = 0;
  for (int64_t i = 0; i < kFloats; ++i) longest = std::max<Word>(longest, bits[i]);
  // Together the taps may be twice as long as a row.
  const float squares = std::bit_cast<float>(longest) * std::max(1.0F, static_cast<float>(taps) / 4);
  const float scale = scales_for(_mm256_set1_ps(squares))[0];
  round_row(first, pixels * channels, scale, 1 / scale, room);
}

// NOLINTEND(*-avoid-c-arrays)

}  // namespace

void quantize_panel(const Word* panel, int64_t depth, Word* room) { Avx2::run<round_panel>(panel, depth, room); }

void quantize_rows(const float* first, int64_t stride, int64_t rows, int64_t columns, Word* room, int64_t room_stride) {
  Avx2::run<round_rows>(first, stride, rows, columns, room, room_stride);
}

void quantize_pixels(const float* first, int64_t pixels, int64_t channels, int64_t taps, Word* room) {
  Avx2::run<round_pixels>(first, pixels, channels, taps, room);
}

void multiply_int16(const Tile& tile) { Avx2::run<multiply<kTileRows>, const Tile&>(tile); }

#else

namespace core {

// multiplier() has thrown before any of these is reached.
void quantize_panel(const Word*, int64_t, Word*) { std::terminate(); }
void quantize_rows(const float*, int64_t, int64_t, int64_t, Word*, int64_t) { std::terminate(); }
void quantize_pixels(const float*, int64_t, int64_t, int64_t, Word*) { std::terminate(); }

#endif

}  // namespace core

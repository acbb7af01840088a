#include "core/engine/kernels/tiles.hpp"

#include <stdexcept>

#ifdef __x86_64__
#include <immintrin.h>

#include <bit>
#include <cstring>
#include <type_traits>

#define FOR_AVX2 gnu::target("avx2,fma")
#define FOR_AVX512 gnu::target("avx512f")
#define FOR_AVX512_BF16 gnu::target("avx512f,avx512bw,avx512bf16")

namespace core {
namespace {

// Each instruction set gives the same few operations, and `run`, which inlines a whole tile and so compiles it for
// that set. Vectors pass by reference, because code for different sets passes their values in different ways.
struct Avx2 {
  using Element = float;
  using Vector = __m256;

  [[FOR_AVX2]] static void load(Vector& to, const float* from) { to = _mm256_loadu_ps(from); }
  [[FOR_AVX2]] static void store(float* to, const Vector& from) { _mm256_storeu_ps(to, from); }
  [[FOR_AVX2]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum);
  }
  template <auto kBody>
  [[FOR_AVX2, gnu::flatten]] static void run(const Tile& tile) {
    kBody(tile);
  }
};

struct Avx512 {
  using Element = float;
  using Vector = __m512;

  [[FOR_AVX512]] static void load(Vector& to, const float* from) { to = _mm512_loadu_ps(from); }
  [[FOR_AVX512]] static void store(float* to, const Vector& from) { _mm512_storeu_ps(to, from); }
  [[FOR_AVX512]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum);
  }
  template <auto kBody>
  [[FOR_AVX512, gnu::flatten]] static void run(const Tile& tile) {
    kBody(tile);
  }
};

struct Avx512Bf16 : Avx512 {
  using Element = Bf16;
  using Avx512::store;

  [[FOR_AVX512_BF16]] static void store(Bf16* to, const Vector& from) {
    const __m256bh rounded = _mm512_cvtneps_pbh(from);
    std::memcpy(to, &rounded, sizeof rounded);
  }
  [[FOR_AVX512_BF16]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(_mm512_set1_ps(a)), reinterpret_cast<__m512bh>(b));
  }
  template <auto kBody>
  [[FOR_AVX512_BF16, gnu::flatten]] static void run(const Tile& tile) {
    kBody(tile);
  }
};

template <class Set>
constexpr int64_t kLanes = sizeof(typename Set::Vector) / sizeof(float);

// Words are carried as floats, whose bits no move changes. The loops must unroll for the sums to stay in registers.
template <class Set, int64_t kVectors, class Result, int64_t kRows = kTileRows>
void multiply(const Tile& tile) {
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) return multiply<Set, kVectors, Result, kRows - 1>(tile);
  }
  auto* const c = static_cast<Result*>(tile.c);
  const auto place = [c, c_row = tile.c_row](int64_t i) {
    return c + (i / kVectors * c_row) + (i % kVectors * kLanes<Set>);
  };
  typename Set::Vector sums[kRows * kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops a vector's attributes
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    sums[i] = typename Set::Vector{};
    __builtin_prefetch(place(i));
  }
  for (const Run& run : tile.runs) {
    const float* a = static_cast<const float*>(tile.a) + run.a;
    const float* b = static_cast<const float*>(tile.b) + run.b;
    const float* const end = b + (run.length * kVectors * kLanes<Set>);
#pragma GCC unroll 2
    for (; b != end; a += tile.a_step, b += kVectors * kLanes<Set>) {
#pragma GCC unroll 24
      for (int64_t i = 0; i < kRows * kVectors; ++i) {
        float word = 0;
        std::memcpy(&word, a + (i / kVectors * tile.a_row), sizeof word);
        typename Set::Vector column;
        Set::load(column, b + (i % kVectors * kLanes<Set>));
        Set::add_product(sums[i], word, column);
      }
    }
  }
if (const Addend addend = tile.addend; addend.data != nullptr) {
#pragma GCC unroll 24
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      typename Set::Vector before;
      Set::load(before, addend.data + (i / kVectors * addend.row) + (i % kVectors * kLanes<Set>));
      sums[i] += before;
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) Set::store(place(i), sums[i]);
}

template <class Set, int64_t kVectors>
Multiplier with() {
  return {kVectors * kLanes<Set>, Set::template run<multiply<Set, kVectors, typename Set::Element>>,
          Set::template run<multiply<Set, kVectors, float>>};
}

}  // namespace

template <class T>
Multiplier multiplier(Isa isa, int64_t width) {
  using Widest = std::conditional_t<std::is_same_v<T, Bf16>, Avx512Bf16, Avx512>;
  if (isa == Isa::kAvx2) return with<Avx2, 2>();
  return width % 64 == 0 ? with<Widest, 4>() : with<Widest, 2>();
}

#else

namespace core {

template <class T>
Multiplier multiplier(Isa /*isa*/, int64_t /*width*/) {
  throw std::logic_error("only x86-64 has tiles");
}

#endif

template Multiplier multiplier<float>(Isa, int64_t);
template Multiplier multiplier<Bf16>(Isa, int64_t);

}  // namespace core

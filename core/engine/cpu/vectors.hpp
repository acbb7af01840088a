// The vectors of x86-64, for the kernels that the compiler cannot vectorise well enough by itself.
//
// Each instruction set gives the same few operations, and `run`, which inlines a whole function and so compiles it for
// that set. Vectors pass by reference, because code for different sets passes their values in different ways.
#pragma once

#include <immintrin.h>

#include <cstring>
#include <type_traits>

#include "core/engine/cpu/tiles.hpp"

#define FOR_AVX2 gnu::target("avx2,fma")
#define FOR_AVX512 gnu::target("avx512f")
#define FOR_AVX512_BF16 gnu::target("avx512f,avx512bw,avx512bf16")

namespace core {

struct Avx2 {
  using Element = float;
  using Vector = __m256;

  [[FOR_AVX2]] static void load(Vector& to, const float* from) { to = _mm256_loadu_ps(from); }
  [[FOR_AVX2]] static void store(float* to, const Vector& from) { _mm256_storeu_ps(to, from); }
  [[FOR_AVX2]] static void store_words(Word* to, const Vector& from, const Vector& /*upper*/) {
    _mm256_storeu_ps(reinterpret_cast<float*>(to), from);
  }
  [[FOR_AVX2]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum);
  }
  template <auto kBody, class... Arguments>
  [[FOR_AVX2, gnu::flatten]] static void run(Arguments... arguments) {
    kBody(arguments...);
  }
};

struct Avx512 {
  using Element = float;
  using Vector = __m512;

  [[FOR_AVX512]] static void load(Vector& to, const float* from) { to = _mm512_loadu_ps(from); }
  [[FOR_AVX512]] static void store(float* to, const Vector& from) { _mm512_storeu_ps(to, from); }
  [[FOR_AVX512]] static void store_words(Word* to, const Vector& from, const Vector& /*upper*/) {
    _mm512_storeu_ps(to, from);
  }
  [[FOR_AVX512]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum);
  }
  template <auto kBody, class... Arguments>
  [[FOR_AVX512, gnu::flatten]] static void run(Arguments... arguments) {
    kBody(arguments...);
  }
};

struct Avx512Bf16 : Avx512 {
  using Element = Bf16;
  using Avx512::load;
  using Avx512::store;

  [[FOR_AVX512_BF16]] static void load(Vector& to, const Bf16* from) {
    const __m256i halves = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    to = reinterpret_cast<Vector>(reinterpret_cast<__v16su>(_mm512_maskz_cvtepu16_epi32(0xffff, halves)) << 16);
  }
  [[FOR_AVX512_BF16]] static void store(Bf16* to, const Vector& from) {
    const __m256bh rounded = _mm512_cvtneps_pbh(from);
    std::memcpy(to, &rounded, sizeof rounded);
  }
  [[FOR_AVX512_BF16]] static void store_words(Word* to, const Vector& lower, const Vector& upper) {
    const auto halves = reinterpret_cast<__v32hi>(_mm512_cvtne2ps_pbh(upper, lower));
    const __v32hi words = __builtin_shufflevector(halves, halves, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7,
                                                  23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    std::memcpy(to, &words, sizeof words);
  }
  [[FOR_AVX512_BF16]] static void add_product(Vector& sum, float a, const Vector& b) {
    sum = _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(_mm512_set1_ps(a)), reinterpret_cast<__m512bh>(b));
  }
  template <auto kBody, class... Arguments>
  [[FOR_AVX512_BF16, gnu::flatten]] static void run(Arguments... arguments) {
    kBody(arguments...);
  }
};

template <class Set>
constexpr int64_t kLanes = sizeof(typename Set::Vector) / sizeof(float);

template <class T>
using Widest = std::conditional_t<std::is_same_v<T, Bf16>, Avx512Bf16, Avx512>;

}  // namespace core

// The kernels for one ELEMENT, on a stand-in for intrinsics.cuh that follows the PTX manual.
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "core/engine/cuda/kernels/arguments.hpp"
#include "tests/engine/gpu/emulator.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-suspicious-include)
#define DEVICE inline
#define KERNEL(name, Arguments, most_threads, least_blocks)                                     \
  void name(const Arguments& in);                                                               \
  const auto name##_entry = emulator::kernels()[{#name, ELEMENT}] = [](const void* arguments) { \
    if (blockDim.x * blockDim.y > (most_threads)) std::abort();                                 \
    name(*static_cast<const Arguments*>(arguments));                                            \
  };                                                                                            \
  void name(const Arguments& in)
#define __shared__ static
#define __syncthreads emulator::wait_for_block
#define __syncwarp() emulator::exchange({})
#define __uint_as_float std::bit_cast<float, unsigned>
#define __float_as_uint std::bit_cast<unsigned, float>

namespace core {
namespace {

using std::min;
using ShortFloat = std::conditional_t<ELEMENT == 2, c10::Half, c10::BFloat16>;

const emulator::Place& threadIdx = emulator::present.thread;
const emulator::Place& blockIdx = emulator::present.block;
const emulator::Place& blockDim = emulator::present.threads;
const emulator::Place& gridDim = emulator::present.blocks;

inline float half_of(unsigned pair, unsigned which) {
  return ShortFloat(static_cast<uint16_t>(pair >> (16 * which)), ShortFloat::from_bits());
}
inline unsigned pack(float low, float high) { return ShortFloat(low).x | (unsigned{ShortFloat(high).x} << 16); }
inline void unpack(unsigned pair, float& low, float& high) {
  low = half_of(pair, 0);
  high = half_of(pair, 1);
}

inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_inverse(float x) { return 1 / x; }

inline float of_lane(float value, int bits) {
  const auto& all = emulator::exchange({__float_as_uint(value)});
  return __uint_as_float(all.at(emulator::lane() ^ bits)[0]);
}

inline char* shared_memory() { return emulator::present.shared; }

inline void start_copy(int offset, const void* from, bool is_real) {
  if (offset % 16 != 0 || reinterpret_cast<uintptr_t>(from) % 16 != 0) std::abort();
  is_real ? std::memcpy(shared_memory() + offset, from, 16) : std::memset(shared_memory() + offset, 0, 16);
}

inline void finish_copies() {}

inline void load_some_matrices(unsigned (&m)[4], int offset, bool transposes) {
  const auto& places = emulator::exchange({static_cast<uint32_t>(offset)});
  const unsigned lane = emulator::lane();
  for (unsigned i = 0; i < 4; ++i) {
    const auto element = [&](unsigned row, unsigned column) -> unsigned {
      if (transposes) std::swap(row, column);
      return reinterpret_cast<const uint16_t*>(shared_memory() + places.at((8 * i) + row)[0])[column];
    };
    m[i] = element(lane / 4, 2 * (lane % 4)) | (element(lane / 4, (2 * (lane % 4)) + 1) << 16);
  }
  __syncwarp();
}

inline void load_matrices(unsigned (&m)[4], int offset) { load_some_matrices(m, offset, false); }
inline void load_transposed_matrices(unsigned (&m)[4], int offset) { load_some_matrices(m, offset, true); }

inline void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  const auto& all = emulator::exchange({a[0], a[1], a[2], a[3], b0, b1});
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = (emulator::lane() / 4) + (8 * (i / 2));
    const unsigned column = (2 * (emulator::lane() % 4)) + (i % 2);
    for (unsigned k = 0; k < 16; ++k) {
      c[i] += half_of(all[(4 * (row % 8)) + (k % 8 / 2)][(row / 8) + (2 * (k / 8))], k % 2) *
              half_of(all[(4 * column) + (k % 8 / 2)][4 + (k / 8)], k % 2);
    }
  }
}

// clang-format off
#include "core/engine/cuda/kernels/vectors.cuh"
#include "core/engine/cuda/kernels/sweep.cuh"
#include "core/engine/cuda/kernels/attention.cu"
#include "core/engine/cuda/kernels/batch_norm.cu"
#include "core/engine/cuda/kernels/columns.cu"
#include "core/engine/cuda/kernels/images.cu"
#include "core/engine/cuda/kernels/layer_norm.cu"
#include "core/engine/cuda/kernels/rows.cu"
#include "core/engine/cuda/kernels/tensor_lists.cu"
// clang-format on

}  // namespace
}  // namespace core
// NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include)

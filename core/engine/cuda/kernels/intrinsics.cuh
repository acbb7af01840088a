// The GPU's own instructions. NVRTC has no headers, so they are written in PTX. The tests have a stand-in for this
// file, with which the kernels run on a CPU. ELEMENT is 0 for float, 1 for bf16 and 2 for fp16.
#pragma once

#define DEVICE __device__ __forceinline__
#define KERNEL(name, Arguments, threads, blocks) \
  extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Arguments in)

#if ELEMENT == 2
#define SHORT_FLOAT "f16"
#else
#define SHORT_FLOAT "bf16"
#endif

DEVICE unsigned pack(float low, float high) {
  unsigned pair;
  asm("cvt.rn." SHORT_FLOAT "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

DEVICE void unpack(unsigned pair, float& low, float& high) {
#if ELEMENT == 2
  asm("{ .reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high)
      : "r"(pair));
#else
  low = __uint_as_float(pair << 16);
  high = __uint_as_float(pair & 0xffff0000U);
#endif
}

DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float fast_inverse(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The value of the lane whose number differs from this one's in these bits. All of the warp call it.
DEVICE float of_lane(float value, int bits) { return __shfl_xor_sync(0xffffffffU, value, bits); }

// As much as the launch asked for.
DEVICE char* shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return memory;
}

DEVICE unsigned shared_address(int offset) {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared_memory())) + offset;
}

// Starts to copy 16 bytes to shared memory, or zeros.
DEVICE void start_copy(int offset, const void* from, bool is_real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(offset)), "l"(from),
               "r"(is_real ? 16 : 0)
               : "memory");
}

DEVICE void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Four matrices of 8 by 8, for each row of which one lane gives the place.
DEVICE void load_matrices(unsigned (&m)[4], int offset) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(offset))
               : "memory");
}

DEVICE void load_transposed_matrices(unsigned (&m)[4], int offset) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(offset))
               : "memory");
}

// [16, 8] += [16, 16] x [16, 8], spread over a warp's lanes as the PTX manual has it for mma.m16n8k16.
DEVICE void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." SHORT_FLOAT "." SHORT_FLOAT
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

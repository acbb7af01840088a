// Runs a kernel's loops on several threads, compiled once for each instruction set. Only kernels include this.
#pragma once

#include "core/engine/kernels/cpu.hpp"

namespace core {
namespace compiled_for {

// `flatten` inlines all that the task calls, which compiles it for the function's own target.
#ifdef __x86_64__
template <class Task>
[[gnu::target("avx2,fma"), gnu::flatten]] void avx2(const Task& task, int64_t index) {
  task(index);
}

template <class Task>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma"), gnu::flatten]] void avx512(const Task& task, int64_t index) {
  task(index);
}
#endif

template <class Task>
void isa([[maybe_unused]] Isa isa, const Task& task, int64_t index) {
#ifdef __x86_64__
  if (isa >= Isa::kAvx512) return avx512(task, index);
  if (isa == Isa::kAvx2) return avx2(task, index);
#endif
  task(index);
}

}  // namespace compiled_for

// Calls task(0) to task(count - 1), in any order. Tasks must not throw, nor write to the same memory.
template <class Task>
void run_tasks(const Cpu& cpu, int64_t count, const Task& task) {
#pragma omp parallel for num_threads(cpu.threads) schedule(guided) if (count > 1)
  for (int64_t index = 0; index < count; ++index) compiled_for::isa(cpu.isa, task, index);
}

inline int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }

// Where a share starts, when `count` things are dealt into shares that differ by at most one.
inline int64_t share_start(int64_t share, int64_t shares, int64_t count) { return share * count / shares; }

}  // namespace core

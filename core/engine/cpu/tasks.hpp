// Runs a kernel's loops on several threads, compiled once for each instruction set. Only kernels include this.
#pragma once

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "core/base/divide_up.hpp"
#include "core/engine/cpu/cpu.hpp"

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

// Calls task(0) to task(count - 1), in any order. Tasks must not throw, nor write to the same memory. They are handed
// out in small lots, so that a thread which shares its core with the loader holds no other up.
template <class Task>
void run_tasks(const Cpu& cpu, int64_t count, const Task& task) {
  const int64_t lot = divide_up(count, 64 * int64_t{cpu.threads});
  std::atomic<int64_t> next = 0;
#pragma omp parallel num_threads(cpu.threads) if (count > 1)
  for (int64_t first = next.fetch_add(lot); first < count; first = next.fetch_add(lot)) {
    for (int64_t index = first; index < std::min(first + lot, count); ++index) compiled_for::isa(cpu.isa, task, index);
  }
}

// The same with task(index, room), where each thread has a room of its own from make_room().
template <class Make, class Task>
void run_tasks(const Cpu& cpu, int64_t count, const Make& make_room, const Task& task) {
  std::vector<decltype(make_room())> rooms;
  while (std::ssize(rooms) < std::min<int64_t>(cpu.threads, count)) rooms.push_back(make_room());
  std::atomic<int64_t> next = 0;
  run_tasks(cpu, std::ssize(rooms), [&](int64_t thread) {
    for (int64_t index = next++; index < count; index = next++) task(index, rooms[thread]);
  });
}

struct Portion {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
  Portion operator*(int64_t size) const { return {first * size, count * size}; }
};

// One of the shares that `count` things are dealt into. They differ by at most one.
inline Portion portion_of(int64_t share, int64_t shares, int64_t count) {
  const int64_t first = share * count / shares;
  return {first, ((share + 1) * count / shares) - first};
}

// Tasks that each go through a portion of `count` things in order, so that they know what to fetch next. Calls
// task(portion, room).
template <class Make, class Task>
void run_portions(const Cpu& cpu, int64_t count, const Make& make_room, const Task& task) {
  const int64_t portions = std::min(count, 12 * int64_t{cpu.threads});
  run_tasks(cpu, portions, make_room,
            [&](int64_t index, auto& room) { task(portion_of(index, portions, count), room); });
}

// How the threads split a weight's gradient, which is a long sum. Its `floats` are cut into slices that stay in a
// thread's cache, and its terms into shares only as far as the threads need, since each share has a copy of the result.
struct SplitSum {
  SplitSum(const Cpu& cpu, int64_t floats, int64_t most_slices, int64_t terms)
      : slices(std::bit_floor<uint64_t>(std::clamp<int64_t>(floats / (1 << 16), 1, most_slices))),
        shares(std::min(
            {terms, cpu.threads / std::gcd(slices, cpu.threads), divide_up(4 * int64_t{cpu.threads}, slices)})) {}

  int64_t slices;
  int64_t shares;
};

}  // namespace core

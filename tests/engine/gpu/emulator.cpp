#include "tests/engine/gpu/emulator.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <deque>
#include <stdexcept>

namespace emulator {
namespace {

constexpr int64_t kMostSharedBytes = 99 << 10;

boost::context::pooled_fixedsize_stack stacks(64 << 10);

struct Fiber {
  boost::context::fiber context;
  unsigned exchanges = 0;
};

struct Warp {
  std::array<std::array<Words, 32>, 2> words{};
  std::vector<size_t> waiting;
};

struct Block {
  Kernel kernel = nullptr;
  const void* arguments = nullptr;
  boost::context::fiber scheduler;
  std::vector<Fiber> fibers;
  std::vector<Warp> warps;
  std::deque<size_t> ready;
  std::vector<size_t> waiting;  // for the block
  size_t running = 0;
  size_t alive = 0;
} block;

void pause() { block.scheduler = std::move(block.scheduler).resume(); }

void wake(std::vector<size_t>& waiting) {
  block.ready.insert(block.ready.end(), waiting.begin(), waiting.end());
  waiting.clear();
}

boost::context::fiber run_fiber(boost::context::fiber&& scheduler) {
  block.scheduler = std::move(scheduler);
  block.kernel(block.arguments);
  --block.alive;
  return std::move(block.scheduler);
}

void run_block(size_t threads) {
  block.fibers.resize(threads);
  block.warps.assign((threads + 31) / 32, {});
  block.alive = threads;
  for (size_t i = 0; i < threads; ++i) {
    block.fibers[i] = {{std::allocator_arg, stacks, run_fiber}};
    block.ready.push_back(i);
  }
  while (block.alive > 0) {
    if (block.waiting.size() == block.alive) wake(block.waiting);
    if (block.ready.empty()) throw std::logic_error("some threads wait at a barrier that the others miss");
    // The last to wake goes first, so a warp runs as far ahead of the others as the barriers let it.
    block.running = block.ready.back();
    block.ready.pop_back();
    present.thread = {static_cast<unsigned>(block.running % present.threads.x),
                      static_cast<unsigned>(block.running / present.threads.x)};
    boost::context::fiber& context = block.fibers[block.running].context;
    context = std::move(context).resume();
  }
}

Place place_of(const core::LaunchExtent& extent) {
  return {static_cast<unsigned>(extent.x), static_cast<unsigned>(extent.y), static_cast<unsigned>(extent.z)};
}

}  // namespace

Present present;

void wait_for_block() {
  block.waiting.push_back(block.running);
  pause();
}

unsigned lane() { return block.running % 32; }

const std::array<Words, 32>& exchange(Words own) {
  Warp& warp = block.warps[block.running / 32];
  std::array<Words, 32>& all = warp.words.at(block.fibers[block.running].exchanges++ % 2);
  all.at(lane()) = own;
  warp.waiting.push_back(block.running);
  if (warp.waiting.size() == 32) wake(warp.waiting);
  pause();
  return all;
}

std::map<std::pair<std::string, int>, Kernel>& kernels() {
  static std::map<std::pair<std::string, int>, Kernel> all;
  return all;
}

void launch(const core::KernelLaunch& launch, std::span<const std::byte> arguments) {
  const int64_t threads = launch.block.x * launch.block.y;
  const auto [across, down, deep] = launch.grid;
  if (threads > 1024 || across * down * deep * threads == 0 || down > 65535 || launch.shared_bytes > kMostSharedBytes)
    throw std::logic_error(std::string("a GPU would refuse this launch of ") + launch.name);
  block.kernel = kernels().at({launch.name, launch.type == c10::kFloat ? 0 : (launch.type == c10::kBFloat16 ? 1 : 2)});
  block.arguments = arguments.data();
  present.threads = place_of(launch.block);
  present.blocks = place_of(launch.grid);
  std::vector<char> shared(launch.shared_bytes);
  present.shared = shared.data();
  for (int64_t i = 0; i < across * down * deep; ++i) {
    present.block = place_of({i % across, i / across % down, i / across / down});
    std::ranges::fill(shared, '\xff');  // NaN in every type
    run_block(threads);
  }
}

}  // namespace emulator

// Runs the GPU's kernels on the CPU, from their own source. A block's threads are fibers that take turns at each
// barrier, so it finds wrong maths, indices and alignment, and a barrier that some threads miss. It finds no races.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "core/engine/cuda/accelerator.hpp"

namespace emulator {

struct Place {
  unsigned x = 0;
  unsigned y = 0;
  unsigned z = 0;
};

// Of the thread that is running.
struct Present {
  Place thread;
  Place block;
  Place threads;
  Place blocks;
  char* shared;
};
extern Present present;

void wait_for_block();

// Every lane of the warp gives some words, and gets those of all.
using Words = std::array<uint32_t, 6>;
const std::array<Words, 32>& exchange(Words own);
unsigned lane();

// By name and ELEMENT.
using Kernel = void (*)(const void* arguments);
std::map<std::pair<std::string, int>, Kernel>& kernels();

void launch(const core::KernelLaunch& launch, std::span<const std::byte> arguments);

}  // namespace emulator

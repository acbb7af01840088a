// Choosing the run's device, and what the host needs of a GPU.
#pragma once

#include "core/engine/parallel/collectives.hpp"
#include "core/model/engine.hpp"

namespace core {

struct ChosenDevice {
  at::Device device;
  bool has_fast_bf16;
};

// By train.device. Each local rank takes the GPU of its number. Refuses one that is not there.
ChosenDevice choose_device(const Options& train, int local_rank);

// It is plain LibTorch, and so works on the CPU too.
std::unique_ptr<Device> make_device(at::Device device, Collectives& collectives);

}  // namespace core

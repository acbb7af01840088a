// Choosing the run's device, and what the host needs of a GPU.
#pragma once

#include "core/engine/parallel/collectives.hpp"
#include "core/model/engine.hpp"

namespace core {

struct ChosenDevice {
  at::Device device;
  std::string fastest_precision;
};

// By train.device. Each local rank takes the GPU of its number. Refuses one that is not there.
ChosenDevice choose_device(const Options& train, int local_rank);

// By train.precision. Refuses int16 where it has no kernels.
std::string training_precision(const Options& train, const ChosenDevice& chosen);

// Sums of squares that have been read already, by the address of a tensor that cannot change.
using KnownSums = std::map<const void*, double>;

// The last two must outlive it.
std::unique_ptr<Device> make_device(at::Device device, Collectives& collectives, const KnownSums& known_sums);

}  // namespace core

// Features of more images than memory holds: they go to a file batch by batch.
#pragma once

#include "core/data/batch.hpp"
#include "core/models/frozen_trunk.hpp"

namespace core {

struct FeatureJob {
  const Dataset& data;
  int64_t first;
  int64_t count;
  std::string task;  // as progress names it; empty to show none
};

// Writes a row of floats for each image that is not skipped, and shows `on_batch` which those were. Throws Interrupted
// after a signal, and a std::runtime_error for a bad image or a full disk.
void write_features(const FrozenTrunk& trunk, Encoder& encoder, const FeatureJob& job, const fs::path& file,
                    const std::function<void(const Batch&)>& on_batch);

// What stands before the rows in a .npy file of float32.
std::string npy_header(int64_t rows, int64_t columns);

}  // namespace core

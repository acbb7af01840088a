// Features of more images than memory holds: they go to a file batch by batch.
#pragma once

#include <fstream>

#include "core/data/loader.hpp"
#include "core/inference/frozen_trunk.hpp"
#include "core/ranks/world.hpp"

namespace core {

// Writes a row of floats for each image of the share that is not skipped. The encoder and the data must outlive it.
// With `patches_file`, the features of their patches go there.
class FeatureWriter {
 public:
  FeatureWriter(const FrozenTrunk& trunk, Encoder& encoder, const Dataset& data, Share share, fs::path file,
                const fs::path& patches_file = {});

  // Writes one more batch, and gives it; null once all are in the file. Throws Interrupted after a signal, and a
  // std::runtime_error for a bad image or a full disk.
  const Batch* next();

 private:
  Encoder& encoder_;
  EvalLoader loader_;
  fs::path file_;
  std::ofstream out_;
  std::ofstream patches_out_;
  std::vector<float> rows_;
};

// What stands before the rows in a .npy file of float32.
std::string npy_header(const Shape& shape);

}  // namespace core

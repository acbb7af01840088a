// Weights for a trunk to start from, and whether they fit it.
#pragma once

#include "core/config/components.hpp"
#include "core/store/checkpoint.hpp"

namespace core {

struct Weights {
  std::string subject;                             // for messages, as in "run.yaml:3: trunk.weights: a.safetensors"
  std::map<std::string, StoredTensor> tensors;     // under their names in the trunk
  std::vector<std::shared_ptr<MappedFile>> files;  // that they point into
  std::string config{};                            // of the run that they are from, if they are
};

// `trunk.weights`, which is a safetensors file, an output folder or a checkpoint. With `trunk.weights_prefix`, only the
// tensors whose names start with it, and without it. Refuses anything else.
Weights read_weights(const Options& trunk);

// As `trunk_of` chooses them.
Weights weights_of(const Checkpoint& checkpoint, const std::string& from);

// Refuses, naming every tensor that is missing, unexpected, or of another shape or type. But a classifier (`fc`,
// `head`) may be there, BatchNorm's counters may be missing, and `pos_embed` may be of another square of patches.
void check_weights(const Weights& weights, const Layout& layout);

}  // namespace core

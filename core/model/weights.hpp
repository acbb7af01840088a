// Weights for a trunk to start from, wherever they are kept.
#pragma once

#include "core/config/components.hpp"
#include "core/store/safetensors.hpp"

namespace core {

using StoredTensors = std::map<std::string, StoredTensor>;

struct Weights {
  std::string subject;                              // for messages, as in "run.yaml:3: trunk.weights: a.safetensors"
  StoredTensors tensors;                            // under their names in the trunk
  std::vector<std::shared_ptr<const void>> memory;  // that they point into
  std::string config{};                             // of the run that they are from, if they are
  std::string section = "trunk";                    // of the config, or method.teacher

  // What reading them has found.
  std::vector<fs::path> files{};
  fs::path folder{};        // if they come with a config.json
  std::string pinned{};     // hf:ORG/NAME@COMMIT, if they are from the hub
  std::string prefix{};     // that was taken off their names
  bool is_renamed = false;  // they had another library's names
};

struct WeightsRequest {
  std::string section;
  Origin origin;
  std::string path;                   // absolute, or a name on the hub
  std::optional<std::string> prefix;  // without one, the trunk is looked for among the names
  bool renames = true;                // false keeps the names as they are, and looks for nothing
};

// Takes a file of safetensors or of torch.save, a folder of transformers or timm, a name on the hub, an output folder
// or a checkpoint. Refuses anything else.
Weights read_weights(const WeightsRequest& request);

// By the keys `weights` and `weights_prefix`.
Weights read_weights(const Component& trunk);

}  // namespace core

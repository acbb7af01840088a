// A run's trunk on its way to another library.
#pragma once

#include "core/model/run_weights.hpp"

namespace core {

struct ExportedTrunk {
  ExportedTrunk(const Checkpoint& checkpoint, const std::string& from);

  Settings settings;
  Weights weights;
  std::map<std::string, TensorView> tensors;  // that lie in those
  int64_t channels;
  int64_t image_size;

  // How the run made inputs of images when it evaluated. The first two have a value for each channel.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool is_bicubic = false;

  const Options& keys() const { return settings.trunk.options; }
  const std::string& family() const { return find_spec(trunks(), settings.trunk.name)->family; }
};

// The files of a folder that transformers loads, by name. Refuses a trunk that it has no model for.
std::map<std::string, Writer> transformers_files(const ExportedTrunk& trunk);

// A model with the input `pixel_values`, and the outputs `features` and `patch_features`. Refuses a TorchScript trunk,
// and one past the format's 2 GiB.
std::string onnx_model(const ExportedTrunk& trunk);

}  // namespace core

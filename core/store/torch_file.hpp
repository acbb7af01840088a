// The files of torch.save, read and written without Python.
#pragma once

#include <memory>

#include "core/store/pickle.hpp"
#include "core/store/safetensors.hpp"
#include "core/store/zip.hpp"

namespace core {

struct TorchFile {
  std::map<std::string, StoredTensor> tensors;  // the keys of nested dicts are joined with dots
  std::shared_ptr<const ZipContent> memory;     // that they may point into, as well as into the file
  std::string instance_of;                      // the class, if the file holds an object and no plain dict
};

bool is_torch_file(std::string_view bytes);

// Takes the zip archives of PyTorch 1.6 and later, and the format before. Dicts are followed 8 deep. Throws CallsCode,
// or another std::exception for a file that is damaged.
TorchFile read_torch_file(std::string_view bytes);

// A state_dict that torch.load reads with weights_only=True. The tensors are row-major.
void stream_torch_file(const std::map<std::string, TensorView>& tensors, const Sink& sink);

}  // namespace core

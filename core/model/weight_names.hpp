// The names that other libraries give to a trunk's tensors. Ours are timm's and torchvision's.
#pragma once

#include "core/model/weights.hpp"

namespace core {

// What stands before the names of each trunk among these.
Names trunk_prefixes(const StoredTensors& tensors);

// Renames one trunk's tensors, joins those that are one here, and adds as zeros what its maker left out for being so.
// What is not known stays as it is. Gives whether anything changed.
bool take_own_names(StoredTensors& tensors);

// The other way, for transformers' model of that `model_type`: vit, dinov2, dinov2_with_registers, dinov3_vit or
// resnet.
std::map<std::string, TensorView> with_names_of_transformers(const std::map<std::string, TensorView>& tensors,
                                                             const std::string& model_type, bool is_gated);

}  // namespace core

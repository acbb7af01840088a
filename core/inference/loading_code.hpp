// The way from an exported trunk back into PyTorch.
#pragma once

#include "core/store/checkpoint.hpp"

namespace core {

// Lines of Python that build the checkpoint's trunk in torchvision or timm as `model`, and load `file` strictly. None
// for a trunk that neither has.
Names loading_code(const Checkpoint& checkpoint, const SafeTensors& trunk, const std::string& file);

// A line that says how the run made inputs of images when it evaluated.
std::string expected_inputs(const Checkpoint& checkpoint);

}  // namespace core

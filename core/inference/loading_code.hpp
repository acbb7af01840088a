// The way from an exported trunk back into PyTorch.
#pragma once

#include "core/inference/exported_trunk.hpp"

namespace core {

// Lines of Python that build the trunk as `model`, without its weights. None if no library has it.
Names building_code(const ExportedTrunk& trunk);

// Lines of Python that load `file`, which is of that format, as `model`. For a state_dict they build the trunk in
// torchvision or timm, and there are none for a trunk that neither has.
Names loading_code(const ExportedTrunk& trunk, const std::string& format, const std::string& file);

// A line that says how the run made inputs of images when it evaluated.
std::string expected_inputs(const ExportedTrunk& trunk);

}  // namespace core

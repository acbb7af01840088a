#include "core/config/methods/shared.hpp"

namespace core {

MethodSpec ibot_spec() {
  MethodSpec spec = masked_self_distillation_spec();
  spec.about = "DINO on the views, and the same loss on masked patches. It needs a ViT.";
  spec.keys.push_back(temperature_knob("patch_temperature", "0.07", "The teacher's temperature for the patches."));
  return spec;
}

}  // namespace core

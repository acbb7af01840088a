// iBOT: DINO's loss on the views, and the same loss on hidden patches, with a temperature of their own.
#include "core/engine/methods/self_distillation.hpp"

namespace core {

std::unique_ptr<Method> make_ibot(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return self_distillation(
      options, head, trunk,
      {.has_patch_head = options.flag("separate_heads"), .patch_temperature = "patch_temperature"});
}

}  // namespace core

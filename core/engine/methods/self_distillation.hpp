// What iBOT and DINOv2 share. The teacher sees the first two views whole. The student sees them with some patches
// hidden, and any further views. It must predict the teacher's distributions: for the other views' features, and for
// each hidden patch.
#pragma once

#include "core/engine/methods/method.hpp"

namespace core {

struct SelfDistillationSpec {
  bool has_gains = false;  // a trained length for each prototype
  bool has_patch_head = false;
  int64_t sinkhorn_rounds = 0;  // 0 for centring
  bool has_koleo = false;
  std::string patch_temperature = "teacher_temperature";  // the knob
};

std::unique_ptr<Method> self_distillation(const Options& options, const Scope& head, const Trunk& trunk,
                                          const SelfDistillationSpec& spec);

}  // namespace core

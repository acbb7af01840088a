// The kinds of tensor that hooks can select. A tensor's name starts with its family, as in
// gradients.trunk.conv1.weight.
#pragma once

#include "core/config/patterns.hpp"
#include "core/hooks/manifest/manifest.hpp"

namespace core {

struct TensorFamily {
  std::string_view name;
  bool is_mutable = false;
  bool can_be_copied = false;
  std::string_view first_event{};  // for one that exists only from then to on_step
};

inline constexpr std::array<TensorFamily, 14> kTensorFamilies = {{
    {.name = "parameters", .is_mutable = true, .can_be_copied = true},
    {.name = "buffers", .is_mutable = true, .can_be_copied = true},
    {.name = "gradients", .is_mutable = true, .first_event = "on_backward, unless frozen,"},
    {.name = "optimizer", .is_mutable = true},
    {.name = "inputs", .is_mutable = true, .first_event = "on_batch"},
    {.name = "outputs", .first_event = "on_forward"},
    {.name = "activations", .first_event = "on_forward"},
    {.name = "loss", .first_event = "on_loss"},
    {.name = "samples", .first_event = "on_batch, or on_loss for samples.loss,"},
    {.name = "eval"},
    {.name = "copies"},
    {.name = "pixels", .is_mutable = true},
    {.name = "sampler", .is_mutable = true},
    {.name = "dataset"},
}};

// Those that an option of this role may select.
inline Names families_for(Role role) {
  Names names;
  for (const TensorFamily& family : kTensorFamilies) {
    if (role == Role::kCopies ? family.can_be_copied : role == Role::kTensors || family.is_mutable)
      names.emplace_back(family.name);
  }
  return names;
}

}  // namespace core

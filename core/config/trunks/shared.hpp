// The keys and layers that several trunks have.
#pragma once

#include <utility>

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

inline Key checkpointing_key() {
  return with_help(flag("checkpointing", false),
                   "Activation checkpointing: saves memory by recomputing each block in the backward pass.");
}

inline Key channels_last_key() {
  return with_help(flag("channels_last", false),
                   "Whether it gets its images in channels-last memory, in which most convnets are faster.");
}

inline void add_weight_and_bias(Layout& layout, const std::string& module, const Shape& weight) {
  layout[module + ".weight"] = weight;
  layout[module + ".bias"] = {weight.front()};
}

// A convolution and its BatchNorm, which leave `channels` at `outputs`.
inline void add_conv_and_norm(Layout& layout, const std::string& conv, const std::string& norm, int64_t& channels,
                              int64_t outputs, int64_t kernel) {
  layout[conv + ".weight"] = {outputs, std::exchange(channels, outputs), kernel, kernel};
  add_weight_and_bias(layout, norm, {outputs});
  layout[norm + ".running_mean"] = layout[norm + ".running_var"] = {outputs};
  layout[norm + ".num_batches_tracked"] = {};
}

}  // namespace core

// Tiny models, as YAML.
#pragma once

#include <gtest/gtest.h>

#include "core/config/components.hpp"

namespace core {

constexpr const char* kTinyVit = "{name: vit_tiny, patch_size: 4, width: 8, depth: 2, heads: 2, drop_path: 0.3}";

// `more` is further keys, each after a comma.
inline std::string tiny_method(const std::string& name, const std::string& more = "") {
  std::string keys = "hidden_size: 12, output_size: 6";
  if (name == "moco") keys += ", queue_size: 20";
  if (name == "byol" || name == "simsiam") keys += ", predictor_size: 7";
  if (name == "swav" || name == "dino")
    keys += ", prototypes: 10, views: [{repeat: 2, operations: [resized_crop]}, {size: 8, operations: [resized_crop]}]";
  if (name == "mae") keys = "decoder_width: 8, decoder_depth: 1, decoder_heads: 2";
  return "{name: " + name + ", " + keys + more + "}";
}

inline auto every_method() { return testing::ValuesIn(names_of(methods(), &ComponentSpec::name)); }
inline std::string named_by_value(const testing::TestParamInfo<std::string>& each) { return each.param; }

}  // namespace core

// Tiny models, as YAML.
#pragma once

#include "tests/model/built_in_methods.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/config/components.hpp"

namespace core {

constexpr const char* kTinyVit = "{name: vit_tiny, patch_size: 4, width: 8, depth: 2, heads: 2, drop_path: 0.3}";

inline bool needs_vit(const std::string& method) { return find_spec(methods(), method)->least_patches > 0; }

inline bool has_key(const std::string& method, const std::string& key) {
  return std::ranges::count(find_spec(methods(), method)->keys, key, &Key::name) > 0;
}

// `more` is further keys, each after a comma.
inline std::string tiny_method(const std::string& name, const std::string& more = "") {
  std::string keys;
  if (has_key(name, "hidden_size")) keys += ", hidden_size: 12, output_size: 6";
  if (name == "moco" || name == "nnclr") keys += ", queue_size: 20";
  if (has_key(name, "predictor_size")) keys += ", predictor_size: 7";
  if (has_key(name, "prototypes"))
    keys += ", prototypes: 10, views: [{repeat: 2, operations: [resized_crop]}, {size: 8, operations: [resized_crop]}]";
  if (name == "mae") keys += ", decoder_width: 8, decoder_depth: 1, decoder_heads: 2";
  if (name == "ijepa") keys += ", predictor_width: 8, predictor_depth: 1, predictor_heads: 2";
  if (name == "distill")
    keys += ", teacher: {name: vit_tiny, image_size: 8, patch_size: 2, width: 6, depth: 1, heads: 1}";
  return "{name: " + name + keys + more + "}";
}

inline auto every_method() { return testing::ValuesIn(support::built_in_methods()); }
inline std::string named_by_value(const testing::TestParamInfo<std::string>& each) { return each.param; }

}  // namespace core

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

const std::vector<Description>& methods() {
  static const std::vector<Description> all = {
      {.name = "simclr",
       .keys = {number("temperature", "0.1", 1e-6, kUnbounded), width("hidden_size", "256"),
                width("output_size", "128")},
       .knobs = {"temperature"},
       .default_views = "[&view [resized_crop, flip, color_jitter, normalize], *view]",
       .view_count = 2},
  };
  return all;
}

}  // namespace core

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

const std::vector<Description>& trunks() {
  static const std::vector<Description> all = {
      {"convnet",
       {{.name = "widths",
         .type = Type::kInt,
         .fallback = "32, 64, 128, 256",
         .min = 1,
         .max = 4096,
         .is_list = true,
         .length = 4}}},
  };
  return all;
}

}  // namespace core

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

const std::vector<Description>& optimizers() {
  static const Key decay_all{"decay_biases_and_norms", Type::kBool, "false"};
  static const std::vector<Description> all = {
      {"adamw",
       {number("lr", "5e-3", 0, kLargestFloat), number("weight_decay", "1e-2", 0, kLargestFloat),
        numbers("betas", "0.9, 0.999", 0, kAlmostOne, 2), number("eps", "1e-8", 1e-30, 1), decay_all},
       {"lr", "weight_decay"}},
      {"sgd",
       {number("lr", "0.1", 0, kLargestFloat),
        number("weight_decay", "1e-4", 0, kLargestFloat),
        number("momentum", "0.9", 0, kAlmostOne),
        {"nesterov", Type::kBool, "false"},
        decay_all},
       {"lr", "weight_decay"}},
      {"lars",
       {number("lr", "0.3", 0, kLargestFloat),
        number("weight_decay", "1e-6", 0, kLargestFloat),
        number("momentum", "0.9", 0, kAlmostOne),
        number("trust", "1e-3", 1e-9, 1),
        {"clip", Type::kBool, "false"},
        decay_all},
       {"lr", "weight_decay"}},
  };
  return all;
}

const std::vector<Key>& module_attributes() {
  static const std::vector<Key> all = {
      {.name = "lr_scale", .type = Type::kFloat, .fallback = "", .min = 0, .max = 1e6, .optional = true},
      {.name = "weight_decay", .type = Type::kFloat, .fallback = "", .min = 0, .max = kLargestFloat, .optional = true},
      {.name = "frozen", .type = Type::kBool, .fallback = "", .optional = true},
      {.name = "shard", .type = Type::kBool, .fallback = "", .optional = true},
  };
  return all;
}

}  // namespace core

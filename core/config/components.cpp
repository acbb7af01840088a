#include "core/config/components.hpp"

namespace core {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kLargestFloat = 1e38;
constexpr double kAlmostOne = 0.999999;

Key number(std::string name, std::string fallback, double min, double max) {
  return {std::move(name), Type::kFloat, std::move(fallback), min, max};
}

Key numbers(std::string name, std::string fallback, double min, double max, size_t length) {
  return {std::move(name), Type::kFloat, std::move(fallback), min, max, {}, true, length};
}

Key width(std::string name, std::string fallback) {
  return {std::move(name), Type::kInt, std::move(fallback), 1, 16384};
}

}  // namespace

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
       {number("lr", "0.3", 0, kLargestFloat), number("weight_decay", "1e-6", 0, kLargestFloat),
        number("momentum", "0.9", 0, kAlmostOne), number("trust", "1e-3", 1e-9, 1), decay_all},
       {"lr", "weight_decay"}},
  };
  return all;
}

const std::vector<Description>& view_operations() {
  static const std::vector<Description> all = {
      {"resized_crop",
       {numbers("scale", "0.3, 1", 1e-4, 1, 2), numbers("ratio", "0.75, 1.3333333333333333", 0.01, 100, 2)}},
      {"flip", {number("p", "0.5", 0, 1)}},
      {"color_jitter", {number("p", "0.8", 0, 1), number("brightness", "0.4", 0, 1), number("contrast", "0.4", 0, 1)}},
      {"normalize", {numbers("mean", "0.5", -1e6, 1e6, 0), numbers("std", "0.25", 1e-6, 1e6, 0)}},
  };
  return all;
}

const std::vector<Key>& module_attributes() {
  static const std::vector<Key> all = {
      {.name = "lr_scale", .type = Type::kFloat, .fallback = "", .min = 0, .max = 1e6, .optional = true},
      {.name = "weight_decay", .type = Type::kFloat, .fallback = "", .min = 0, .max = kLargestFloat, .optional = true},
      {.name = "frozen", .type = Type::kBool, .fallback = "", .optional = true},
  };
  return all;
}

}  // namespace core

// The defaults suit small images and short runs. configs/ has the published recipes.
#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {
namespace {

constexpr size_t kMostViews = 64;

constexpr const char* kTwins = "[&view [resized_crop, flip, color_jitter, grayscale, normalize], *view]";
constexpr const char* kOneSolarized =
    "[[resized_crop, flip, color_jitter, grayscale, normalize],"
    " [resized_crop, flip, color_jitter, grayscale, solarize, normalize]]";
constexpr const char* kMultiCrop =
    "[{repeat: 2, operations: [resized_crop, flip, color_jitter, grayscale, normalize]},"
    " {repeat: 4, size: 50%,"
    " operations: [{resized_crop: {scale: [0.1, 0.3]}}, flip, color_jitter, grayscale, normalize]}]";

Key temperature(std::string name, std::string fallback) {
  return number(std::move(name), std::move(fallback), 1e-6, kUnbounded);
}

Key weight(std::string name, std::string fallback) {
  return number(std::move(name), std::move(fallback), 0, kLargestFloat);
}

Key flag(std::string name, std::string fallback) { return {std::move(name), Type::kBool, std::move(fallback)}; }

Key prototypes(std::string fallback) { return count("prototypes", std::move(fallback), 2, 1 << 20); }

std::vector<Key> with_head(std::vector<Key> keys, std::string hidden, std::string output, std::string norm = "true") {
  keys.insert(keys.end(), {width("hidden_size", std::move(hidden)), width("output_size", std::move(output)),
                           flag("batch_norm", std::move(norm))});
  return keys;
}

// Schedules multiply, so one on the pace is what takes any momentum to 1.
Description with_teacher(Description method) {
  method.keys.insert(method.keys.end(), {number("teacher_momentum", "0.99", 0, 1), weight("teacher_pace", "1")});
  method.knobs.insert(method.knobs.end(), {"teacher_momentum", "teacher_pace"});
  return method;
}

}  // namespace

const std::vector<Description>& methods() {
  static const std::vector<Description> all = {
      {.name = "simclr",
       .keys = with_head({temperature("temperature", "0.1")}, "256", "128"),
       .knobs = {"temperature"},
       .default_views = kTwins},
      with_teacher({.name = "moco",
                    .keys = with_head({temperature("temperature", "0.1"), count("queue_size", "4096", 1, 1 << 20),
                                       flag("symmetric", "true")},
                                      "512", "128"),
                    .knobs = {"temperature"},
                    .default_views = kTwins}),
      with_teacher({.name = "byol",
                    .keys = with_head({width("predictor_size", "512")}, "512", "128"),
                    .default_views = kOneSolarized}),
      {.name = "simsiam", .keys = with_head({width("predictor_size", "128")}, "512", "512"), .default_views = kTwins},
      {.name = "swav",
       .keys = with_head({temperature("temperature", "0.1"), temperature("sinkhorn_epsilon", "0.05"),
                          count("sinkhorn_rounds", "3", 1, 1000), prototypes("300")},
                         "512", "128"),
       .knobs = {"temperature", "sinkhorn_epsilon"},
       .default_views = kMultiCrop,
       .most_views = kMostViews},
      with_teacher({.name = "dino",
                    .keys = with_head({temperature("temperature", "0.1"), temperature("teacher_temperature", "0.04"),
                                       number("center_momentum", "0.9", 0, 1), prototypes("1024")},
                                      "512", "128"),
                    .knobs = {"temperature", "teacher_temperature", "center_momentum"},
                    .default_views = kMultiCrop,
                    .most_views = kMostViews}),
      {.name = "barlow_twins",
       .keys = with_head({weight("invariance_weight", "1"), weight("redundancy_weight", "0.005")}, "512", "512"),
       .knobs = {"invariance_weight", "redundancy_weight"},
       .default_views = kOneSolarized},
      {.name = "vicreg",
       .keys = with_head(
           {weight("invariance_weight", "25"), weight("variance_weight", "25"), weight("covariance_weight", "1")},
           "512", "512"),
       .knobs = {"invariance_weight", "variance_weight", "covariance_weight"},
       .default_views = kOneSolarized},
      {.name = "mae",
       .keys = {number("mask_ratio", "0.75", 0.01, 0.99), flag("normalize_pixels", "true"),
                width("decoder_width", "128"), count("decoder_depth", "2", 1, 64), count("decoder_heads", "4", 1, 256)},
       .default_views = "[[resized_crop, flip, normalize]]",
       .least_views = 1,
       .most_views = kMostViews,
       .defaults =
           "{trunk: {name: vit_tiny}, optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.05, betas: [0.9, 0.95]}}",
       .needs_vit = true},
  };
  return all;
}

}  // namespace core

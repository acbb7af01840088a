// The keys, views and modules that several methods have. Defaults suit small images and short runs; configs/ has the
// published recipes.
#pragma once

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

constexpr size_t kMostViews = 64;

constexpr const char* kTwoViews = "[&view [resized_crop, flip, color_jitter, grayscale, normalize], *view]";
constexpr const char* kOneSolarized =
    "[[resized_crop, flip, color_jitter, grayscale, normalize],"
    " [resized_crop, flip, color_jitter, grayscale, solarize, normalize]]";
constexpr const char* kMultiCrop =
    "[{repeat: 2, operations: [resized_crop, flip, color_jitter, grayscale, normalize]},"
    " {repeat: 4, size: 50%,"
    " operations: [{resized_crop: {scale: [0.1, 0.3]}}, flip, color_jitter, grayscale, normalize]}]";

inline Key temperature_knob(std::string name, std::string fallback, std::string help) {
  return knob(number(std::move(name), std::move(fallback), 1e-6, kUnbounded), std::move(help));
}

inline Key weight_knob(std::string name, std::string fallback, std::string help) {
  return knob(number(std::move(name), std::move(fallback), 0, kLargestFloat), std::move(help));
}

inline void add_projection_head(MethodSpec& spec, std::string hidden_size, std::string output_size) {
  spec.keys.insert(
      spec.keys.end(),
      {fixed(width("hidden_size", std::move(hidden_size)), "The width of the projection head's hidden layers."),
       fixed(width("output_size", std::move(output_size)), "The size of the embedding that the head outputs."),
       fixed(flag("batch_norm", true), "Whether the method's MLPs use BatchNorm.")});
}

inline void add_predictor(MethodSpec& spec, std::string size) {
  spec.keys.push_back(fixed(width("predictor_size", std::move(size)), "The width of the predictor's hidden layer."));
  spec.tensors.push_back({"predictor", "The two-layer MLP that predicts the other view's embedding."});
}

inline void add_prototypes(MethodSpec& spec, std::string fallback) {
  spec.keys.push_back(fixed(count("prototypes", std::move(fallback), 2, 1 << 20), "The number of prototypes."));
  spec.tensors.push_back({"prototypes", "Scores an embedding by its cosine with each row of `prototypes.weight`."});
}

inline void add_teacher(MethodSpec& spec) {
  spec.keys.insert(spec.keys.end(),
                   {knob(number("teacher_momentum", "0.99", 0, 1),
                         "The share of its weights that the teacher keeps at each update."),
                    weight_knob("teacher_pace", "1",
                                "Multiplies `1 - teacher_momentum`. Schedule it to 0 to take the momentum to 1.")});
  spec.tensors.push_back(
      {"teacher", "The EMA of the student. Its weights are among the buffers, as `buffers.teacher.*`."});
}

}  // namespace core

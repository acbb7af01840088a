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

inline void add_update_counter(MethodSpec& spec) {
  spec.tensors.push_back({"head.updates", "A buffer: the number of updates so far."});
}

// Refuses a range, [least, most], that falls.
inline void check_rises(const Component& method, const char* key, Problems& problems) {
  if (method.options.numbers(key)[0] <= method.options.numbers(key)[1]) return;
  problems.push_back({method.options[key].origin.prefix() + "method." + key + " falls, expected [least, most]",
                      "swap the two numbers"});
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

// What iBOT and DINOv2 share.
inline MethodSpec masked_self_distillation_spec() {
  MethodSpec spec;
  spec.keys = {
      temperature_knob("temperature", "0.1", "The temperature of the student's softmax."),
      temperature_knob("teacher_temperature", "0.04", "That of the teacher's. Lower gives sharper targets."),
      knob(number("center_momentum", "0.9", 0, 1), "The EMA momentum of the centres of the teacher's scores."),
      weight_knob("patch_weight", "1", "Weights the loss on the masked patches."),
      with_help(number("mask_probability", "0.5", 0, 1), "The chance that one of the first two views is masked."),
      with_help(numbers("mask_ratio", "0.1, 0.5", 0, 1, 2),
                "The range of the fraction of its patches that is then masked."),
      fixed(flag("separate_heads", false), "Whether the patches have a head and prototypes of their own."),
      fixed(width("hidden_size", "512"), "The width of the projection head's hidden layers."),
      fixed(width("output_size", "128"), "The size of the embedding that the head outputs.")};
  spec.tensors = {{"patch_head", "The patches' projection head. It is empty without `separate_heads`."},
                  {"patch_prototypes", "Their prototypes, likewise."},
                  {"head.center", "A buffer: the running mean of the teacher's scores for the views."},
                  {"head.patch_center", "A buffer: the same for the masked patches."}};
  add_prototypes(spec, "1024");
  add_teacher(spec);
  spec.check_keys = [](const Component& method, Problems& problems) { check_rises(method, "mask_ratio", problems); };
  spec.default_views = kMultiCrop;
  spec.most_views = kMostViews;
  spec.global_views = 2;
  spec.defaults = "{trunk: {name: vit_tiny}, optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.04}}";
  spec.least_patches = 1;
  spec.needs_mask_token = true;
  return spec;
}

}  // namespace core

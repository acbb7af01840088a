// A trunk with a method's head on it.
#pragma once

#include <cmath>
#include <numeric>

#include "core/engine/base/registry.hpp"
#include "core/engine/catalog.hpp"
#include "core/engine/methods/method.hpp"
#include "core/engine/nn/layers.hpp"

namespace core {

inline at::ScalarType type_of(const std::string& precision) {
  if (precision == "fp32" || precision == "int16") return at::kFloat;
  return precision == "bf16" ? at::kBFloat16 : at::kHalf;
}

// Takes float32 images to what modules compute with.
inline Tensor as_input(const Tensor& images, at::ScalarType type) {
  return images.to(type).contiguous(at::MemoryFormat::ChannelsLast);
}

class Model {
 public:
  Model(const Settings& settings, int64_t channels, int64_t image_size, at::ScalarType type, Placement placement,
        const std::vector<HookParameter>& hook_parameters = {}, const DataFacts& data = {})
      : type_(type),
        registry_(settings.seed, std::move(placement)),
        trunk_scope_(registry_.add_module("trunk")),
        trunk_(build_trunk(settings.trunk, trunk_scope_, {channels, image_size, type}, settings.reads_weights)),
        head_scope_(registry_.add_module("head")),
        method_(build_method(settings.method, head_scope_, noting_teacher(trunk_), task_of(settings, data))) {
    add(hook_parameters);
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Registry& registry() const { return registry_; }
  const Method& method() const { return *method_; }
  int64_t feature_size() const { return trunk_.features; }

  // The modules whose activations are the features and the embeddings.
  size_t trunk_id() const { return trunk_scope_.id; }
  size_t head_id() const { return head_scope_.id; }

  Tensor as_input(const Tensor& images) const { return core::as_input(images, type_); }

  // For evaluation.
  const Trunk& trunk() const { return trunk_; }
  const std::optional<Trunk>& teachers_trunk() const { return teacher_; }

 private:
  Task task_of(const Settings& settings, const DataFacts& data) const {
    return {settings, data, [&settings, input = trunk_.input](const Scope& scope) {
              const Component& teacher = settings.teacher.value();
              const int64_t size = teacher.options.integer_if_given("image_size").value_or(input.image_size);
              return build_trunk(teacher, scope, {input.channels, size, input.type}, settings.reads_weights);
            }};
  }

  Trunk noting_teacher(Trunk trunk) {
    trunk.build_again = [this, build = trunk.build_again](const Scope& scope) {
      return teacher_.emplace(build(scope));
    };
    return trunk;
  }

  // They come last, so that the model starts as it would without them. A matrix starts as nn.Linear's, and a vector at
  // 0.
  void add(const std::vector<HookParameter>& parameters) {
    if (parameters.empty()) return;
    const Scope hooks = registry_.add_module("hooks");
    std::map<std::string, Scope> scopes;
    for (const auto& [hook, name, shape_for] : parameters) {
      if (!scopes.contains(hook)) scopes.emplace(hook, hooks.child(hook));
      const Shape shape = shape_for(trunk_.features);
      const double fan_in = std::accumulate(shape.begin() + 1, shape.end(), 1.0, std::multiplies());
      const Tensor values = draw(hooks, shape, 1 / std::sqrt(fan_in));
      registry_.add_parameter(scopes.at(hook), name, shape.size() > 1 ? values : values.zero_());
    }
  }

  at::ScalarType type_;
  Registry registry_;
  Scope trunk_scope_;
  Trunk trunk_;
  Scope head_scope_;
  std::optional<Trunk> teacher_;
  std::unique_ptr<Method> method_;
};

}  // namespace core

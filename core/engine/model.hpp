// A trunk with a method's head on it.
#pragma once

#include "core/engine/base/registry.hpp"
#include "core/engine/catalog.hpp"
#include "core/engine/methods/method.hpp"

namespace core {

inline at::ScalarType type_of(const std::string& precision) {
  if (precision == "fp32") return at::kFloat;
  return precision == "bf16" ? at::kBFloat16 : at::kHalf;
}

// Takes float32 images to what modules compute with.
inline Tensor as_input(const Tensor& images, at::ScalarType type) {
  return images.to(type).contiguous(at::MemoryFormat::ChannelsLast);
}

class Model {
 public:
  Model(const Settings& settings, int64_t channels, int64_t image_size, at::ScalarType type, Placement placement)
      : type_(type),
        registry_(settings.seed, std::move(placement)),
        trunk_scope_(registry_.add_module("trunk")),
        trunk_(build_trunk(settings.trunk, trunk_scope_, {channels, image_size, type})),
        head_scope_(registry_.add_module("head")),
        method_(build_method(settings.method, head_scope_, trunk_)) {}

  const Registry& registry() const { return registry_; }
  const Method& method() const { return *method_; }
  int64_t feature_size() const { return trunk_.features; }

  // The modules whose activations are the features and the embeddings.
  size_t trunk_id() const { return trunk_scope_.id; }
  size_t head_id() const { return head_scope_.id; }

  Tensor as_input(const Tensor& images) const { return core::as_input(images, type_); }

  // For evaluation.
  Tensor features(const Tensor& images, Pass& pass) const { return (*trunk_.layers)(as_input(images), pass); }

 private:
  at::ScalarType type_;
  Registry registry_;
  Scope trunk_scope_;
  Trunk trunk_;
  Scope head_scope_;
  std::unique_ptr<Method> method_;
};

}  // namespace core

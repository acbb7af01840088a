// A trunk with a method's head on it.
#pragma once

#include "core/engine/catalog.hpp"
#include "core/engine/method.hpp"
#include "core/engine/registry.hpp"

namespace core {

class Model {
 public:
  Model(const Settings& settings, int64_t channels, at::ScalarType type, Placement placement)
      : type_(type),
        registry_(settings.seed, std::move(placement)),
        trunk_scope_(registry_.add_module("trunk")),
        trunk_(make(trunk_catalog(), settings.trunk, trunk_scope_, channels)),
        head_scope_(registry_.add_module("head")),
        method_(make(method_catalog(), settings.method, head_scope_, trunk_)) {}

  const Registry& registry() const { return registry_; }
  const Method& method() const { return *method_; }
  int64_t feature_size() const { return trunk_.features; }

  // The modules whose activations are the features and the embeddings.
  size_t trunk_id() const { return trunk_scope_.id; }
  size_t head_id() const { return head_scope_.id; }

  // Takes float32 to what modules compute with.
  Tensor as_input(const Tensor& images) const { return images.to(type_).contiguous(at::MemoryFormat::ChannelsLast); }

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

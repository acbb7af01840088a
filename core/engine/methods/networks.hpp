// What the methods that compare views are built from.
#pragma once

#include "core/engine/methods/method.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

enum class Activation { kRelu, kGelu };

// The last layer's BatchNorm, if the others have one.
enum class Ending { kPlain, kNorm, kNormWithoutGain };

struct MlpSpec {
  std::vector<int64_t> sizes;  // from the input's to the output's
  bool batch_norm;
  Ending ending = Ending::kPlain;
  Activation activation = Activation::kRelu;
};

// Of `layers` linear layers, by the keys `hidden_size`, `output_size` and `batch_norm`.
MlpSpec head_spec(const Options& options, const Trunk& trunk, int layers, Ending ending = Ending::kPlain);

// Its modules are layer1, layer2, ..., each with `linear`, and perhaps `bn` and `relu` or `gelu`.
Layer mlp(const Scope& scope, const MlpSpec& spec);

// The module `predictor`: from an embedding, through `predictor_size`, to a guess at another.
Layer predictor(Registry& registry, const Options& options);

// An embedding's cosine with each of `prototypes` learnt directions, in float32.
Layer prototypes(const Scope& scope, const Options& options);

// The buffer `updates`, for a method that counts them.
Tensor update_counter(const Scope& head);

// A buffer of `count` unit rows, which start at random. `enqueue` puts the newest first, so it needs no pointer, and
// any batch size fits it.
Tensor queue_of(const Scope& head, int64_t count, int64_t size);
void enqueue(const Tensor& queue, const Tensor& rows);

// Each view's result from the layers, one after another. Each view has BatchNorm's statistics to itself; where
// that allows, views of one size go together. `first` is the number of the first of them.
Tensors run_views(const std::vector<Layer>& layers, std::span<const Tensor> views, Pass& pass, size_t first = 0);

// A moving average of the trunk and of what follows it.
class Teacher {
 public:
  // The student must have been made.
  Teacher(Registry& registry, const Trunk& trunk);
  Teacher(Registry& registry, const Trunk& trunk, const MlpSpec& head);

  // For a method that has its own way through the teacher.
  const Scope& scope() const { return scope_; }
  const Trunk& trunk() const { return trunk_; }

  // A further layer, made under the scope of that name.
  template <class Make>
  void add(const std::string& name, const Make& make) {
    layers_.push_back(make(scope_.child(name)));
  }

  // As run_views, outside the graph.
  Tensors operator()(std::span<const Tensor> views, Pass& pass, size_t first = 0) const;

  // By the knobs `teacher_momentum` and `teacher_pace`.
  void follow(const Knobs& knobs) const;

 private:
  Scope scope_;
  Trunk trunk_;
  std::vector<Layer> layers_;
};

}  // namespace core

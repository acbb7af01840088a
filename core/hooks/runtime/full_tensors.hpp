// Answers about whole tensors, of which each rank may hold only a shard or its own images' rows. All ranks make these
// calls at the same point; `what` says which that is.
#pragma once

#include "core/hooks/runtime/tensor_exporter.hpp"
#include "core/ranks/world.hpp"

namespace core {

// The ids are of tensors that exist.
class FullTensors {
 public:
  FullTensors(const TensorTable& tensors, TensorExporter& exporter, World& world)
      : tensors_(tensors), exporter_(exporter), world_(world) {}

  // Its name, or nothing.
  std::string first_non_finite(const std::vector<size_t>& ids, std::string_view what) const;

  double norm(const std::vector<size_t>& ids, std::string_view what) const;

  // Of each by itself.
  std::vector<double> norms(const std::vector<size_t>& ids, std::string_view what) const;

  // In host memory, as a single rank would hold it. `images` is how many a micro-batch has on all ranks together.
  OwnedTensor gather(size_t id, int64_t images, std::string_view what) const;

 private:
  const TensorTable& tensors_;
  TensorExporter& exporter_;
  World& world_;
};

// The part of a whole row-major tensor that stands for `own`.
TensorView own_part(const TensorView& whole, const TensorView& own, const Sharding& sharding);

}  // namespace core

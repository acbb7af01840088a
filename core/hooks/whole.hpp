// Answers about whole tensors, of which each rank may hold only a shard or its own images' rows. All ranks make these
// calls at the same point; `what` says which that is.
#pragma once

#include "core/hooks/lender.hpp"
#include "core/ranks/team.hpp"

namespace core {

// The ids are of tensors that exist.
class Whole {
 public:
  Whole(const TensorTable& tensors, Lender& lender, Team& team) : tensors_(tensors), lender_(lender), team_(team) {}

  // Its name, or nothing.
  std::string first_non_finite(const std::vector<size_t>& ids, std::string_view what) const;

  double norm(const std::vector<size_t>& ids, std::string_view what) const;

  // In host memory, as a single rank would hold it. `images` is how many a part has on all ranks together.
  OwnedTensor gather(size_t id, int64_t images, std::string_view what) const;

 private:
  const TensorTable& tensors_;
  Lender& lender_;
  Team& team_;
};

// The part of a whole row-major tensor that stands for `own`.
TensorView own_part(const TensorView& whole, const TensorView& own, const Spread& spread);

}  // namespace core

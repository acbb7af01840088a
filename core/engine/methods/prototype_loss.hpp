// The cross entropy between a teacher's and a student's distributions over prototypes.
//
// With 65,536 prototypes the scores of a batch's patches fill gigabytes, and autograd would keep several copies. So
// they are made from the embeddings a few rows at a time, and each run of rows goes backward at once.
#pragma once

#include "core/engine/parallel/collectives.hpp"

namespace core {

// This rank's rows, and all the prototypes. Embeddings are of unit length.
struct PrototypeRows {
  Tensor student;              // [views, rows, size]
  Tensor teacher;              // [1, rows, size] for as many views; or [2, rows, size], each for all views but its own
  Tensor weights;              // [rows]: of each row's loss in the gradients
  Tensor students_prototypes;  // [prototypes, size]
  Tensor teachers_prototypes;
  at::ScalarType type;  // that the products are made in
};

struct PrototypeLoss {
  Tensor rows;  // each row's cross entropies, added up
  Tensor student_gradient;
  Tensor prototypes_gradient;
};

// The teacher's distribution is softmax(scores / teacher_temperature + shifts).
PrototypeLoss prototype_loss(const PrototypeRows& rows, const Tensor& shifts, double temperature,
                             double teacher_temperature);

// A collective. The shifts with which that distribution is Sinkhorn-Knopp's over the rows of all ranks.
Tensor sinkhorn_shifts(const PrototypeRows& rows, double teacher_temperature, int64_t rounds, Collectives& collectives);

}  // namespace core

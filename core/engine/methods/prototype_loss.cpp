#include "core/engine/methods/prototype_loss.hpp"

#include <algorithm>
#include <limits>

#include "core/engine/nn/functional.hpp"

namespace core {
namespace {

// Fewer would leave the time to packing the prototypes.
constexpr int64_t kMostPrototypeScores = 1 << 27;

int64_t rows_at_once(const PrototypeRows& rows) {
  const int64_t per_row = (rows.student.size(0) + rows.teacher.size(0)) * rows.teachers_prototypes.size(0);
  return std::max<int64_t>(kMostPrototypeScores / per_row, 1);
}

Tensor teachers_scores(const PrototypeRows& rows, int64_t first, int64_t count) {
  return F::logits(rows.teacher.slice(1, first, first + count).flatten(0, 1), rows.teachers_prototypes, rows.type);
}

Tensor gradient_or_zeros(const Tensor& leaf) {
  return leaf.grad().defined() ? leaf.grad() : leaf.new_zeros(leaf.sizes());
}

}  // namespace

PrototypeLoss prototype_loss(const PrototypeRows& rows, const Tensor& shifts, double temperature,
                             double teacher_temperature) {
  const Tensor student = rows.student.detach().set_requires_grad(true);
  const Tensor prototypes = rows.students_prototypes.detach().set_requires_grad(true);
  const Tensor losses = rows.weights.new_zeros(rows.weights.sizes());
  const int64_t views = student.size(0);
  for (int64_t first = 0, most = rows_at_once(rows); first < losses.size(0); first += most) {
    const int64_t count = std::min(most, losses.size(0) - first);
    const Tensor distributions = teachers_scores(rows, first, count);
    F::softmax_in_place(distributions, shifts, teacher_temperature);
    Tensors targets = distributions.split(count);
    std::ranges::reverse(targets);
    if (views > 2) targets.push_back(targets[0] + targets[1]);

    const Tensor scores = F::logits(student.narrow(1, first, count).flatten(0, 1), prototypes, rows.type);
    const Tensor slopes = scores.detach();
    for (int64_t view = 0; view < views; ++view) {
      losses.narrow(0, first, count)
          .add_(F::cross_entropy_in_place(slopes.narrow(0, view * count, count), targets[std::min<int64_t>(view, 2)],
                                          rows.weights.narrow(0, first, count), temperature));
    }
    run_backward({scores}, {slopes});
  }
  return {losses, gradient_or_zeros(student), gradient_or_zeros(prototypes)};
}

// In logarithms, so that no temperature overflows. The rows' own scaling is left to the softmax that follows.
Tensor sinkhorn_shifts(const PrototypeRows& rows, double teacher_temperature, int64_t rounds,
                       Collectives& collectives) {
  const Tensor shifts = rows.weights.new_zeros({rows.teachers_prototypes.size(0)});
  for (int64_t round = 0; round < rounds; ++round) {
    Tensor masses = shifts.new_full(shifts.sizes(), -std::numeric_limits<float>::infinity());
    for (int64_t first = 0, most = rows_at_once(rows); first < rows.teacher.size(1); first += most) {
      const Tensor scores = teachers_scores(rows, first, most).div_(teacher_temperature).add_(shifts);
      masses = masses.logaddexp((round == 0 ? scores : scores.log_softmax(1)).logsumexp(0));
    }
    shifts.sub_(collectives.all_gather(masses).logsumexp(0));
  }
  return shifts;
}

}  // namespace core

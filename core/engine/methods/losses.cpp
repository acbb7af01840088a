#include "core/engine/methods/losses.hpp"

namespace core {

Tensor crossed_cosines(const Tensors& predictions, const Tensors& targets) {
  const auto of_view = [&](size_t view) {
    return (F::normalize(predictions[view]) * F::normalize(targets[1 - view])).sum(1);
  };
  return (of_view(0) + of_view(1)) / -2;
}

Tensor crossed_entropies(const Tensors& scores, const Tensors& targets, double temperature) {
  Tensor sum = scores.front().new_zeros({scores.front().size(0)});
  for (size_t view = 0; view < scores.size(); ++view) {
    Tensor others;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (i != view) others = others.defined() ? others + targets[i] : targets[i];
    }
    sum = sum + F::cross_entropy(scores[view], others, temperature);
  }
  return sum / static_cast<double>(targets.size() * (scores.size() - 1));
}

Tensor info_nce(const Tensor& queries, const Tensor& keys, double temperature) {
  return -(F::normalize(queries) / temperature).mm(F::normalize(keys).t()).log_softmax(1).diagonal();
}

Tensor off_diagonal_squares(const Tensor& a, const Tensor& b) {
  if (a.size(0) >= a.size(1)) {
    const Tensor products = a.t().mm(b);
    return (products - products.diagonal().diag()).square().sum();
  }
  // The squares of a'b add up to what the products of aa' and bb' do. For 256 images and 8,192 features that is a
  // sixteenth of the work, and a thousandth of the memory.
  return (a.mm(a.t()) * b.mm(b.t())).sum() - (a * b).sum(0).square().sum();
}

}  // namespace core

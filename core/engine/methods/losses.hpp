// Terms that several losses share. All take and give float32, and have a row per image.
#pragma once

#include "core/engine/nn/functional.hpp"

namespace core {

// [images]: minus the cosine of each of two views' predictions with the other's target, averaged.
Tensor crossed_cosines(const Tensors& predictions, const Tensors& targets);

// [images]: the cross entropy of each view's softmax with each other view's target distribution, averaged. The
// targets are those of the first views.
Tensor crossed_entropies(const Tensors& scores, const Tensors& targets, double temperature);

// [images]: the cross entropy with which each query picks the key of its own row out of all keys, by their cosines.
Tensor info_nce(const Tensor& queries, const Tensor& keys, double temperature);

// The sum of the squares of the entries of a'b that are off its diagonal.
Tensor off_diagonal_squares(const Tensor& a, const Tensor& b);

}  // namespace core

// The fused operations that losses are made of.
#include <ATen/ops/empty_like.h>
#include <ATen/ops/mm.h>

#include "core/engine/cuda/column_sums.hpp"

namespace core::gpu {
namespace {

RowArguments along_rows(const Tensor& x, const Tensor& other, const Tensor& result, double number) {
  RowArguments in{};
  in.x = address<float>(x);
  in.other = address<float>(other);
  in.result = address<float>(result);
  in.rows = static_cast<int>(x.numel() / x.size(-1));
  in.width = static_cast<int>(x.size(-1));
  in.number = static_cast<float>(number);
  return in;
}

void launch_warp_for_each_row(const char* kernel, const RowArguments& in) {
  launch({kernel, at::kFloat, {divide_up(in.rows, kRowThreads / 32)}, {kRowThreads}}, in);
}

// LibTorch has such a product only for GPUs.
Tensor unrounded_product(const Tensor& a, const Tensor& b) {
  return a.is_cpu() ? a.to(at::kFloat).mm(b.to(at::kFloat)) : at::mm(a, b, at::kFloat);
}

}  // namespace

Tensor bf16_logits(const Tensor& units, const Tensor& weight) {
  const Tensor x = units.detach().to(at::kBFloat16);
  const Tensor matrix = weight.detach().to(at::kBFloat16);
  return with_derivative(unrounded_product(x, matrix.t()), {units, weight},
                         [x, matrix, to_weight = weight.requires_grad()](const Tensor& gradient) -> Tensors {
                           const Tensor dy = gradient.to(at::kBFloat16);
                           return {unrounded_product(dy, matrix), to_weight ? unrounded_product(dy.t(), x) : Tensor()};
                         });
}

void softmax_in_place(const Tensor& scores, const Tensor& shifts, double temperature) {
  const Tensor columns = dense(shifts);
  launch({"softmax_rows", at::kFloat, {scores.size(0)}, {kSoftmaxThreads}},
         along_rows(scores, columns, scores, 1 / temperature));
}

Tensor cross_entropy(const Tensor& scores, const Tensor& targets, const Tensor& weights, double temperature,
                     const Tensor& slopes) {
  const Tensors read = {dense(scores), dense(targets), dense(weights)};
  const Tensor losses = slopes.new_empty({scores.size(0)});
  RowArguments in = along_rows(read[0], read[1], slopes, 1 / temperature);
  in.weights = address<float>(read[2]);
  in.losses = address<float>(losses);
  launch({"cross_entropy_rows", at::kFloat, {scores.size(0)}, {kSoftmaxThreads}}, in);
  return losses;
}

Tensor normalize(const Tensor& rows, double least_length) {
  const Tensor x = dense(rows);
  const Tensor y = at::empty_like(x);
  launch_warp_for_each_row("unit_rows_forward", along_rows(x, {}, y, least_length));
  return with_derivative(y, {rows}, [x, least_length](const Tensor& gradient) -> Tensors {
    const Tensor dy = dense(gradient);
    const Tensor dx = at::empty_like(x);
    launch_warp_for_each_row("unit_rows_backward", along_rows(x, dy, dx, least_length));
    return {dx};
  });
}

Tensor squared_errors(const Tensor& predictions, const Tensor& targets, double epsilon) {
  const Tensors read = {dense(predictions), dense(targets)};
  const Tensor slopes = at::empty_like(read[0]);
  const Tensor losses = slopes.new_empty(slopes.sizes().slice(0, slopes.dim() - 1));
  RowArguments in = along_rows(read[0], read[1], slopes, epsilon);
  in.losses = address<float>(losses);
  launch_warp_for_each_row("squared_error_rows", in);
  return with_derivative(losses, {predictions},
                         [slopes](const Tensor& gradient) -> Tensors { return {slopes.mul_(gradient.unsqueeze(-1))}; });
}

}  // namespace core::gpu

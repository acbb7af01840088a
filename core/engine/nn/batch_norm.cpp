#include "core/engine/nn/batch_norm.hpp"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/batch_norm_backward_elemt.h>
#include <ATen/ops/batch_norm_backward_reduce.h>
#include <ATen/ops/batch_norm_elemt.h>
#include <ATen/ops/batch_norm_gather_stats_with_counts.h>
#include <ATen/ops/batch_norm_stats.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "core/engine/cuda/fused.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/pass.hpp"

namespace core {
namespace {

constexpr double kMomentum = 0.1;
constexpr double kEpsilon = 1e-5;

Pooling pooling_over(Collectives& collectives) {
  if (collectives.size == 1) return {};
  return [&collectives](std::span<double> numbers) {
    collectives.all_reduce(at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kDouble));
  };
}

// Turns the moments of this rank's rows into those of all ranks', and gives their count. Doubles have room for the
// square of a float's mean beside its variance.
double pool_moments(Moments& moments, double rows, const Pooling& pool) {
  if (!pool) return rows;
  std::vector<double> sums;
  for (size_t c = 0; c < moments.mean.size(); ++c) {
    const double mean = moments.mean[c];
    sums.insert(sums.end(), {rows * mean, rows * (moments.variance[c] + (mean * mean))});
  }
  sums.push_back(rows);
  pool(sums);
  for (size_t c = 0; c < moments.mean.size(); ++c) {
    const double mean = sums[2 * c] / sums.back();
    moments.mean[c] = static_cast<float>(mean);
    moments.variance[c] = static_cast<float>(std::max((sums[(2 * c) + 1] / sums.back()) - (mean * mean), 0.0));
  }
  return sums.back();
}

class BatchNorm : public Module {
 public:
  // `last` is the ReLU's scope, or else `norm` again.
  BatchNorm(const Scope& norm, const Scope& last, int64_t channels, Gain gain)
      : Module(last), norm_id_(norm.id), relu_(last.id != norm.id) {
    Registry& registry = norm.registry;
    registry.note_mixing(norm, Mixing::kWithinView);
    norm.note_output();
    if (gain != Gain::kNone) {
      weight_ = registry.add_parameter(norm, "weight", at::full({channels}, gain == Gain::kOne ? 1.0 : 0.0));
      bias_ = registry.add_parameter(norm, "bias", at::zeros({channels}));
    }
    mean_ = registry.add_buffer(norm, "running_mean", at::zeros({channels}));
    variance_ = registry.add_buffer(norm, "running_var", at::ones({channels}));
    batches_ = registry.add_buffer(norm, "num_batches_tracked", at::zeros({}, at::kLong));
  }

  Tensor join(const Tensor& input, const Tensor& shortcut, Pass& pass) const {
    return as_call(pass, [&] { return compute(input, shortcut, pass); });
  }

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override { return compute(input, {}, pass); }

  // `shortcut` may be undefined.
  Tensor compute(const Tensor& input, const Tensor& shortcut, Pass& pass) const {
    const Tensor weight = weight_ ? pass.use(*weight_) : mean_.new_ones(mean_.sizes());
    const Tensor bias = bias_ ? pass.use(*bias_) : mean_.new_zeros(mean_.sizes());
    const Statistics statistics = pass.statistics_of(norm_id_);
    if (statistics != Statistics::kRunning && gpu::fits(input, 1))
      return on_gpu({input, shortcut, weight, bias, relu_, pass.stacked_views, kEpsilon, kMomentum}, statistics, pass);
    if (pass.stacked_views == 1) return of_one_view(input, shortcut, weight, bias, pass);
    const Tensors shortcuts = shortcut.defined() ? shortcut.chunk(pass.stacked_views) : Tensors(pass.stacked_views);
    Tensors results;
    for (const Tensor& view : input.chunk(pass.stacked_views))
      results.push_back(of_one_view(view, shortcuts[results.size()], weight, bias, pass));
    return at::cat(results);
  }

  Tensor on_gpu(gpu::BatchNormCall call, Statistics statistics, Pass& pass) const {
    if (Collectives& collectives = pass.batch_norm_collectives(); collectives.size > 1)
      call.all_reduce = [&collectives](const Tensor& sums) { collectives.all_reduce(sums); };
    if (relu_ && pass.watches(norm_id_)) {
      gpu::BatchNormCall alone = call;
      alone.shortcut = Tensor();
      alone.relu = false;
      pass.keep(norm_id_, gpu::batch_norm(alone).front());
    }
    if (statistics == Statistics::kBatchAndRecord) call.running = {mean_, variance_, batches_};
    const Tensors results = gpu::batch_norm(call);
    if (results.size() > 1) pass.companion = {results[0], results[1]};
    return results.front();
  }

  Tensor of_one_view(const Tensor& input, const Tensor& shortcut, const Tensor& weight, const Tensor& bias,
                     Pass& pass) const {
    const Statistics statistics = pass.statistics_of(norm_id_);
    if (statistics == Statistics::kBatchAndRecord) batches_.add_(1);
    // The CPU kernels have no derivative for running statistics.
    if (input.is_cpu() && statistics == pass.statistics) return on_cpu(input, shortcut, weight, bias, pass);
    Tensor result = with_aten(input, weight, bias, statistics, pass.batch_norm_collectives());
    if (!relu_) return result;
    pass.keep(norm_id_, result);
    return shortcut.defined() ? (result + shortcut).relu_() : result.relu();
  }

  Tensor on_cpu(const Tensor& input, const Tensor& shortcut, const Tensor& weight, const Tensor& bias,
                Pass& pass) const {
    const Pooling pool = pooling_over(pass.batch_norm_collectives());
    Moments moments = pass.is_training() ? moments_of(input) : running();
    if (pass.is_training()) {
      const int64_t own_rows = input.numel() / input.size(1);
      const double rows = pool_moments(moments, static_cast<double>(own_rows), pool);
      if (pass.statistics == Statistics::kBatchAndRecord) record(moments, rows);
    }
    // What the fusion hides is computed on the side, so that watching it cannot change a bit of the result.
    if (relu_ && pass.watches(norm_id_)) pass.keep(norm_id_, F::batch_norm(input, moments, weight, bias, false, pool));
    if (shortcut.defined()) return F::batch_norm_add_relu(input, shortcut, moments, weight, bias, pool);
    return F::batch_norm(input, moments, weight, bias, relu_, pool);
  }

  Moments running() const {
    const float* mean = mean_.data_ptr<float>();
    const float* variance = variance_.data_ptr<float>();
    return {{mean, mean + mean_.numel()}, {variance, variance + variance_.numel()}};
  }

  void record(const Moments& moments, double rows) const {
    const double unbiased = rows / std::max(rows - 1, 1.0);
    auto* mean = mean_.data_ptr<float>();
    auto* variance = variance_.data_ptr<float>();
    for (size_t c = 0; c < moments.mean.size(); ++c) {
      mean[c] = static_cast<float>(((1 - kMomentum) * mean[c]) + (kMomentum * moments.mean[c]));
      variance[c] = static_cast<float>(((1 - kMomentum) * variance[c]) + (kMomentum * unbiased * moments.variance[c]));
    }
  }

  Tensor with_aten(const Tensor& input, const Tensor& weight, const Tensor& bias, Statistics statistics,
                   Collectives& collectives) const {
    const bool is_training = statistics != Statistics::kRunning;
    const bool leaves_alone = statistics == Statistics::kBatch;
    const Tensor running_mean = leaves_alone ? mean_.clone() : mean_.variable_data();
    const Tensor running_variance = leaves_alone ? variance_.clone() : variance_.variable_data();
    if (collectives.size == 1 || !is_training) {
      return at::batch_norm(input, weight, bias, running_mean, running_variance, is_training, kMomentum, kEpsilon,
                            /*cudnn_enabled=*/true);
    }
    const auto format = input.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
    const Tensor x = input.detach().contiguous(format);
    const Tensor gain = weight.detach();
    const int64_t channels = x.size(1);
    const auto [own_mean, own_scale] = at::batch_norm_stats(x, kEpsilon);
    const Tensor all =
        collectives.all_gather(at::cat({own_mean, own_scale, own_mean.new_full({1}, x.numel() / channels)}));
    const Tensor counts = all.select(1, 2 * channels).contiguous();
    Tensor mean;
    Tensor scale;
    std::tie(mean, scale) = at::batch_norm_gather_stats_with_counts(
        x, all.narrow(1, 0, channels).contiguous(), all.narrow(1, channels, channels).contiguous(), running_mean,
        running_variance, kMomentum, kEpsilon, counts);
    const Tensor y = at::batch_norm_elemt(x, gain, bias.detach(), mean, scale, kEpsilon);
    return with_derivative(y, {input, weight, bias}, [=, &collectives](const Tensor& gradient) -> Tensors {
      const Tensor dy = gradient.contiguous(format);
      const auto [sum, centred_sum, dweight, dbias] =
          at::batch_norm_backward_reduce(dy, x, mean, scale, gain, true, true, true);
      const Tensor sums = at::cat({sum, centred_sum});
      collectives.all_reduce(sums);
      return {at::batch_norm_backward_elemt(dy, x, mean, scale, gain, sums.narrow(0, 0, channels),
                                            sums.narrow(0, channels, channels), counts.to(at::kInt)),
              dweight, dbias};
    });
  }

  size_t norm_id_;
  bool relu_;
  std::optional<Weight> weight_;
  std::optional<Weight> bias_;
  Tensor mean_;
  Tensor variance_;
  Tensor batches_;
};

}  // namespace

Layer batch_norm(const Scope& scope, int64_t channels, Gain gain) {
  return std::make_shared<BatchNorm>(scope, scope, channels, gain);
}

Layer batch_norm_relu(const Scope& norm, const Scope& relu, int64_t channels) {
  return std::make_shared<BatchNorm>(norm, relu, channels, Gain::kOne);
}

ResidualJoin batch_norm_sum_relu(const Scope& norm, const Scope& relu, int64_t channels, Gain gain) {
  return std::bind_front(&BatchNorm::join, std::make_shared<BatchNorm>(norm, relu, channels, gain));
}

}  // namespace core

// Logs how large each layer's weights, gradients and updates are.
#include <cmath>

#include <sslrun/hook.hpp>

namespace {

struct LayerStats {
  sslrun::Tensors parameters;
  sslrun::Tensors gradients;
  int64_t every_steps{};
  bool histograms{};
  sslrun::WritesEach weight_norm;
  sslrun::WritesEach grad_norm;
  sslrun::WritesEach update_ratio;
  sslrun::host::Norms norms;
  sslrun::host::Gather gather;
  sslrun::host::LogHistogram log_histogram;

  // Held only from on_backward to on_step, so that checkpoints do not grow as they would with `copies`.
  std::vector<std::vector<float>> before;

  bool is_due(const sslrun::Run& run) const { return run.step % every_steps == 0 || run.step == 1; }

  void on_backward(const sslrun::Run& run) {
    if (!is_due(run)) return;
    for (const auto& pair : norms(gradients)) grad_norm.set(pair[0].as<std::string>(), pair[1].as<double>());
    for (const sslrun::Tensor& tensor : gather(parameters)) {
      before.emplace_back(tensor.floats().begin(), tensor.floats().end());
      if (histograms) log_histogram(tensor.name(), tensor.floats());
    }
    if (!histograms) return;
    for (const sslrun::Tensor& tensor : gather(gradients)) log_histogram(tensor.name(), tensor.floats());
  }

  void on_update(const sslrun::Run& run) const {
    if (!is_due(run)) return;
    auto old = before.begin();
    for (const sslrun::Tensor& tensor : gather(parameters)) {
      if (old == before.end() || old->size() != tensor.floats().size())
        throw sslrun::Error("parameters selects " + std::string(tensor.name()) + ", which is no parameter");
      double size = 0;
      double change = 0;
      const float* now = tensor.floats().data();
      for (const double was : *old++) {
        size += was * was;
        change += std::pow(*now++ - was, 2);
      }
      weight_norm.set(tensor.name(), std::sqrt(size));
      if (size > 0) update_ratio.set(tensor.name(), std::sqrt(change / size));
    }
  }

  void on_step(const sslrun::Run& /*run*/) { before.clear(); }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(LayerStats, "layer_stats", "1.0.0", "Logs the norms of each layer's weights, gradients and updates.",
            SSLRUN_OPTION(parameters, "parameters.*.weight", "The parameters to measure."),
            SSLRUN_OPTION(gradients, "gradients.*.weight", "The gradients to measure."),
            SSLRUN_OPTION(every_steps, "50", "Measure after every so many steps, and at the first.").min("1"),
            SSLRUN_OPTION(histograms, "false", "Also log a histogram of each tensor."),
            SSLRUN_OPTION(weight_norm, "layers/weight_norm", "The metrics for the parameters' norms.")
                .each("parameters").rare(),
            SSLRUN_OPTION(grad_norm, "layers/grad_norm", "The metrics for the gradients' norms.")
                .each("gradients").rare(),
            SSLRUN_OPTION(update_ratio, "layers/update_ratio", "The metrics for an update's norm over the parameter's.")
                .each("parameters").rare(),
            SSLRUN_REQUIRES(norms), SSLRUN_REQUIRES(gather), SSLRUN_REQUIRES(log_histogram),
            SSLRUN_ON(on_backward), SSLRUN_ON(on_update), SSLRUN_ON(on_step))
// clang-format on

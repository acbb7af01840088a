// Penalises features that hardly vary over the batch.
#include <sslrun/torch.hpp>

struct Hook {
  double weight{};
  sslrun::Tensors features;
  sslrun::Writes metric;
  sslrun::host::AddLoss add_loss;

  void on_loss(const sslrun::Run& /*run*/) const {
    const auto penalty = [&](const at::Tensor& x) {
      const at::Tensor deviations = (x.var(0, /*unbiased=*/false) + 1e-4).sqrt();
      return weight * (1 - deviations).relu().mean();
    };
    metric.set(sslrun::add_term(add_loss, penalty, features));
  }
};

SSLRUN_HOOK(Hook, "@name@", "0.1.0", "Penalises features that hardly vary.",
            SSLRUN_OPTION(weight, "0.1", "The term's weight in the loss.").min("0"),
            SSLRUN_OPTION(features, "outputs.features", "As [rows, columns]."),
            SSLRUN_OPTION(metric, "@name@/penalty", "The weighted term."),
            SSLRUN_REQUIRES(add_loss), SSLRUN_ON(on_loss))

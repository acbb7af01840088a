// Saves the model when the loss jumps above its running mean.
#include <cmath>

#include <sslrun/hook.hpp>

struct Hook {
  double ratio{};
  sslrun::Method<std::string(std::string)> checkpoint_model;
  double mean = 0;

  // The weights are still those that made this loss.
  void on_backward(const sslrun::Run& run) {
    if (!std::isfinite(run.loss)) return;
    if (mean > 0 && run.loss > ratio * mean) checkpoint_model("jump");
    mean = mean > 0 ? std::lerp(mean, run.loss, 0.1) : run.loss;
  }
};

SSLRUN_HOOK(Hook, "@name@", "0.1.0", "Saves the model when the loss jumps.",
            SSLRUN_OPTION(ratio, "2", "How many times the running mean counts as a jump.").min("1"),
            SSLRUN_REQUIRES(checkpoint_model), SSLRUN_SAVED(mean), SSLRUN_ON(on_backward))

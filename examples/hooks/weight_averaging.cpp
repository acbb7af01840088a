// Averages the weights of the last epochs with equal shares, as stochastic weight averaging does. To get the average:
//
//   ssl-run export RUN --from weight_averaging --to average.safetensors
#include <sslrun/hook.hpp>

struct WeightAveraging {
  double start_at{};
  sslrun::Tensors source;
  sslrun::Copies average;
  sslrun::host::Lerp lerp;

  int64_t count = 0;

  // Until the averaging starts, the copies follow the weights.
  void on_epoch_end(const sslrun::Run& run) {
    if (static_cast<double>(run.epoch) > start_at * static_cast<double>(run.epochs)) ++count;
    lerp(average, source, count > 0 ? 1 / static_cast<double>(count) : 1);
  }
};

SSLRUN_HOOK(WeightAveraging, "weight_averaging", "1.0.0", "Averages the weights of the last epochs.",
            SSLRUN_OPTION(start_at, "0.75", "When the averaging starts, as a share of the run.").min("0").max("1"),
            SSLRUN_OPTION(source, "parameters.*, buffers.*", "The tensors to follow."),
            SSLRUN_OPTION(average, "parameters.*, buffers.*", "The same patterns, for the hook's own copies."),
            SSLRUN_REQUIRES(lerp), SSLRUN_SAVED(count), SSLRUN_ON(on_epoch_end))

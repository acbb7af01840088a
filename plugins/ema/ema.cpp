// A moving average of the weights. The host keeps the copies in float32, saves them, and exports from them.
#include <algorithm>

#include <sslrun/hook.hpp>

namespace {

struct Ema {
  double momentum{};
  bool warmup{};
  sslrun::Tensors source;
  sslrun::Copies average;
  sslrun::host::Lerp lerp;

  // Tensors are paired by their order, so two selections of equal shapes could be mixed up without any error.
  void on_start(const sslrun::Run& /*run*/) const {
    if (momentum == 1) throw sslrun::Error("momentum is 1, so the average would never move; lower it");
    const auto is_copy_of = [](const sslrun::Tensor& copy, const sslrun::Tensor& original) {
      return copy.name().ends_with(original.name());
    };
    if (!std::ranges::equal(average.get(), source.get(), is_copy_of)) {
      throw sslrun::Error("source and average select different tensors; give both the same patterns");
    }
  }

  void on_update(const sslrun::Run& run) const {
    const auto updates = static_cast<double>(run.updates);
    lerp(average, source, 1 - (warmup ? std::min(momentum, (1 + updates) / (10 + updates)) : momentum));
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Ema, "ema", "1.0.0", "Keeps an exponential moving average of the weights.",
            SSLRUN_OPTION(momentum, "0.999", "The share of the average that each update keeps.").min("0").max("1"),
            SSLRUN_OPTION(warmup, "false",
                          "Use at most (1 + n) / (10 + n) at update n, to forget the first weights sooner."),
            SSLRUN_OPTION(source, "parameters.*, buffers.*", "The tensors to follow."),
            SSLRUN_OPTION(average, "parameters.*, buffers.*",
                          "The tensors to keep an average of: the same patterns as source."),
            SSLRUN_REQUIRES(lerp),
            SSLRUN_DEVICES("cuda"),  // it reads only names, so it needs no copies
            SSLRUN_ON(on_start), SSLRUN_ON(on_update))
// clang-format on

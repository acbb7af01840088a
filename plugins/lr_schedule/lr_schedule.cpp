// Warm-up, then a decay. It owns one factor of the rate, so other schedules multiply with it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <sslrun/hook.hpp>

namespace {

struct LrSchedule {
  std::string decay;
  double warmup{};
  double end_factor{};
  std::vector<double> milestones;
  double gamma{};
  sslrun::Knob knob;

  // `done` goes from 0 at the first update after the warm-up to 1 at the last.
  double decayed(double done) const {
    if (decay == "cosine") return std::lerp(end_factor, 1.0, (1 + std::cos(std::numbers::pi * done)) / 2);
    if (decay == "linear") return std::lerp(1.0, end_factor, done);
    return 1;
  }

  void on_batch(const sslrun::Run& run) const {
    const auto made = static_cast<double>(run.updates);
    const auto total = static_cast<double>(run.steps);
    const double warmup_updates = std::round(warmup * total);
    if (made < warmup_updates) {
      knob.set((made + 1) / warmup_updates);
    } else if (decay == "step") {
      const auto passed = std::ranges::count_if(milestones, [&](double at) { return made >= std::round(at * total); });
      knob.set(std::pow(gamma, passed));
    } else {
      knob.set(decayed((made - warmup_updates) / std::max(1.0, total - warmup_updates - 1)));
    }
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(LrSchedule, "lr_schedule", "1.0.0", "Warms the learning rate up, and then decays it.",
            SSLRUN_OPTION(decay, "cosine", "What follows the warm-up.").choices("cosine, linear, step, constant"),
            SSLRUN_OPTION(warmup, "0.05", "The share of the run over which the rate rises.").min("0").max("1"),
            SSLRUN_OPTION(end_factor, "0", "cosine, linear: the factor at the last update.").min("0").max("1"),
            SSLRUN_OPTION(milestones, "0.6, 0.8", "step: the shares of the run at which to cut.").min("0").max("1"),
            SSLRUN_OPTION(gamma, "0.1", "step: the factor of each cut.").min("0").max("1"),
            SSLRUN_OPTION(knob, "lr", "The knob to turn."),
            SSLRUN_ON(on_batch))
// clang-format on

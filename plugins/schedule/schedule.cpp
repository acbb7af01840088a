// Moves one factor of any knob from one value to another. Load it under several names to turn several knobs.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <sslrun/hook.hpp>

namespace {

struct Schedule {
  sslrun::Knob knob;
  std::string curve;
  double start_factor{};
  double end_factor{};
  double start_at{};
  double end_at{};
  sslrun::host::Warn warn;

  void on_start(const sslrun::Run& run) const {
    if (start_at >= end_at) throw sslrun::Error("start_at must be below end_at; both are shares of the run");
    if (curve == "exponential" && (start_factor == 0 || end_factor == 0)) {
      throw sslrun::Error("an exponential curve cannot start or end at 0; raise that factor, or use curve: cosine");
    }
    if (start_factor == 1 && end_factor == 1) warn("start_factor and end_factor are both 1, so nothing changes");
    // The first batch is made before any on_batch.
    if (run.step == 0) on_batch(run);
  }

  void on_batch(const sslrun::Run& run) const {
    const double share = run.steps > 1 ? static_cast<double>(run.updates) / static_cast<double>(run.steps - 1) : 1;
    knob.set(factor_at(std::clamp((share - start_at) / (end_at - start_at), 0.0, 1.0)));
  }

  // The next batch is made before its on_batch too.
  void on_step(const sslrun::Run& run) const { on_batch(run); }

  // Each form gives the two ends exactly.
  double factor_at(double done) const {
    if (curve == "exponential") return std::pow(start_factor, 1 - done) * std::pow(end_factor, done);
    return std::lerp(start_factor, end_factor, curve == "cosine" ? (1 - std::cos(std::numbers::pi * done)) / 2 : done);
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Schedule, "schedule", "1.0.0", "Moves any knob, such as the weight decay, along a curve.",
            SSLRUN_OPTION(knob, "weight_decay", "The knob to turn."),
            SSLRUN_OPTION(curve, "cosine",
                          "The way from one factor to the other.").choices("cosine, linear, exponential"),
            SSLRUN_OPTION(start_factor, "1", "The factor up to start_at.").min("0"),
            SSLRUN_OPTION(end_factor, "1", "The factor from end_at on.").min("0"),
            SSLRUN_OPTION(start_at, "0", "The share of the run at which the factor starts to move.").min("0").max("1"),
            SSLRUN_OPTION(end_at, "1",
                          "The share of the run at which it arrives; 1 is the last update.").min("0").max("1"),
            SSLRUN_REQUIRES(warn),
            SSLRUN_ON(on_start), SSLRUN_ON(on_batch), SSLRUN_ON(on_step))
// clang-format on

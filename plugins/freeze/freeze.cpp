// Holds parameters still for a range of steps. That follows from the step alone, so there is no state to save.
#include <sslrun/hook.hpp>

namespace {

struct Freeze {
  sslrun::MutableTensors parameters;
  int64_t from_step{};
  int64_t until_step{};
  sslrun::host::Freeze freeze;
  sslrun::host::Log log;

  bool frozen = false;

  void on_start(const sslrun::Run& /*run*/) const {
    if (until_step > 0 && until_step < from_step) {
      throw sslrun::Error("until_step is before from_step, so nothing would be frozen; swap them");
    }
    freeze(parameters, false);  // fails now, and not at from_step, if the selection holds anything else
  }

  void on_batch(const sslrun::Run& run) {
    const bool wanted = run.step >= from_step && (until_step == 0 || run.step <= until_step);
    freeze(parameters, wanted);
    if (wanted == frozen) return;
    frozen = wanted;
    log(std::to_string(parameters.get().size()) + (frozen ? " tensors are frozen" : " tensors are trained") +
        " from step " + std::to_string(run.step));
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Freeze, "freeze", "1.0.0", "Keeps parameters from being trained for a range of steps.",
            SSLRUN_OPTION(parameters, "parameters.trunk.*", "The parameters to freeze."),
            SSLRUN_OPTION(from_step, "1", "The first step at which they are frozen.").min("1"),
            SSLRUN_OPTION(until_step, "0",
                          "The last step at which they are frozen; 0 for the end of the run.").min("0"),
            SSLRUN_REQUIRES(freeze), SSLRUN_REQUIRES(log),
            SSLRUN_ON(on_start), SSLRUN_ON(on_batch))
// clang-format on

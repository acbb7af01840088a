// Starts with the trunk's layers frozen, and thaws one more every few epochs, from the last to the first.
#include <sslrun/hook.hpp>

struct GradualUnfreezing {
  sslrun::Modules layers;
  int64_t every_epochs{};
  sslrun::host::FreezeModules freeze_modules;
  sslrun::host::EvalMode eval_mode;

  // Checkpoints keep what is frozen, so a run that resumes within an epoch needs nothing more.
  void on_epoch_start(const sslrun::Run& run) const {
    int64_t still_frozen = std::ssize(layers.names()) - ((run.epoch - 1) / every_epochs);
    for (const std::string& layer : layers.names()) {
      const bool is_frozen = still_frozen-- > 0;
      freeze_modules(layers, layer, is_frozen);
      eval_mode(layers, layer, is_frozen);  // or its BatchNorm statistics would still move
    }
  }
};

SSLRUN_HOOK(GradualUnfreezing, "gradual_unfreezing", "1.0.0", "Thaws the trunk's layers one by one.",
            SSLRUN_OPTION(layers, "trunk.layer1, trunk.layer2, trunk.layer3, trunk.layer4", "The modules to thaw."),
            SSLRUN_OPTION(every_epochs, "1", "The epochs between two layers.").min("1"),
            SSLRUN_REQUIRES(freeze_modules), SSLRUN_REQUIRES(eval_mode), SSLRUN_ON(on_epoch_start))

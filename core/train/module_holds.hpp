// The modules that hooks have frozen, and those that they or the config hold in eval mode.
#pragma once

#include "core/config/settings.hpp"
#include "core/hooks/runtime/tensor_table.hpp"
#include "core/store/record.hpp"

namespace core {

class ModuleHolds {
 public:
  // The two ways to hold one, as checkpoints name them.
  static constexpr const char* kFrozen = "frozen";
  static constexpr const char* kEvalMode = "eval_mode";
  using Held = decltype(CheckpointRecord::held);

  ModuleHolds(const Settings& settings, Names modules);

  // For those of the selection's modules that the pattern reaches. Throws if there are none.
  void set(const std::string& way, const Selection& selection, const std::string& pattern, bool is_held);

  // Whether a parameter or module is, or lies within, one that a hook holds that way.
  bool holds(const std::string& way, const std::string& name) const;

  // An entry per module.
  std::vector<bool> eval_modes() const;

  const Held& held() const { return held_; }

  // Takes back what this selection held, as far as it still has those modules.
  void restore(const Held& saved, const Selection& selection);

 private:
  Names modules_;
  std::vector<bool> by_config_;  // in eval mode
  Held held_;
};

}  // namespace core

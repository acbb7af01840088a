#include "core/train/module_holds.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

// A teacher's module follows its namesake, or its targets would be normalised otherwise than the student's outputs.
std::string namesake_of(const std::string& module) {
  constexpr std::string_view kTeacher = "teacher.";
  return module.starts_with(kTeacher) ? module.substr(kTeacher.size()) : module;
}

}  // namespace

ModuleHolds::ModuleHolds(const Settings& settings, Names modules)
    : modules_(std::move(modules)), by_config_(modules_.size()) {
  for (const Component& rule : settings.modules) {
    for (size_t i = 0; rule.options.has("eval_mode") && i < modules_.size(); ++i) {
      if (reaches(rule.name, modules_[i]) || reaches(rule.name, namesake_of(modules_[i])))
        by_config_[i] = rule.options.flag("eval_mode");
    }
  }
}

void ModuleHolds::set(const std::string& way, const Selection& selection, const std::string& pattern, bool is_held) {
  Names reached = selection.modules.value();
  std::erase_if(reached, [&](const std::string& module) { return !reaches(pattern, module); });
  if (reached.empty()) {
    throw std::runtime_error(fmt::format("the pattern is {}, expected it to match one of: {}", in_quotes(pattern),
                                         listed(*selection.modules, 12)));
  }
  std::set<std::string>& held = held_[way][selection.owner];
  for (const std::string& module : reached) {
    if (is_held) held.insert(module);
    if (!is_held) held.erase(module);
  }
}

bool ModuleHolds::holds(const std::string& way, const std::string& name) const {
  const auto by_owner = held_.find(way);
  for (size_t dot = 0; by_owner != held_.end() && dot != std::string::npos;) {
    const std::string module = name.substr(0, dot = name.find('.', dot + 1));
    if (std::ranges::any_of(by_owner->second, [&](const auto& each) { return each.second.contains(module); }))
      return true;
  }
  return false;
}

std::vector<bool> ModuleHolds::eval_modes() const {
  std::vector<bool> modes = by_config_;
  for (size_t i = 0; held_.contains(kEvalMode) && i < modes.size(); ++i)
    modes[i] = modes[i] || holds(kEvalMode, modules_[i]) || holds(kEvalMode, namesake_of(modules_[i]));
  return modes;
}

void ModuleHolds::restore(const Held& saved, const Selection& selection) {
  for (const auto& [way, by_owner] : saved) {
    if (!by_owner.contains(selection.owner)) continue;
    std::set<std::string>& held = held_[way][selection.owner] = by_owner.at(selection.owner);
    std::erase_if(
        held, [&](const std::string& module) { return std::ranges::count(selection.modules.value(), module) == 0; });
  }
}

}  // namespace core

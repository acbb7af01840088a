#include "core/train/parameter_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/config/components.hpp"
#include "core/config/knobs.hpp"
#include "core/config/patterns.hpp"

namespace core {
namespace {

// From 1 for trunk.blocks.0 or trunk.layer1, and 0 for the rest of the trunk.
int64_t layer_of(const std::string& parameter) {
  for (const auto& [start, offset] : {std::pair<std::string_view, int>{"trunk.blocks.", 1}, {"trunk.layer", 0}}) {
    if (parameter.starts_with(start)) return std::strtoll(parameter.c_str() + start.size(), nullptr, 10) + offset;
  }
  return 0;
}

}  // namespace

void ParameterGroups::Parameter::apply(const Options& attributes) {
  if (attributes.has("lr_scale")) lr_scale = attributes.number("lr_scale");
  if (attributes.has("weight_decay")) weight_decay = attributes.number("weight_decay");
  if (attributes.has("constant_lr")) has_constant_lr = attributes.flag("constant_lr");
  if (attributes.has("frozen")) frozen = attributes.flag("frozen");
}

void ParameterGroups::configure(const Settings& settings, const Names& modules, const TensorTable& tensors,
                                const std::map<std::string, Knob>& knobs) {
  constexpr std::string_view kPrefix = "parameters.";
  Names known = modules;
  for (const size_t id : tensors.starting_with({kPrefix})) {
    Parameter& parameter = parameters_.emplace_back(Parameter{id, tensors.name(id).substr(kPrefix.size())});
    if (tensors.state(id).shape.size() <= 1 && !settings.optimizer.options.flag("decay_biases_and_norms"))
      parameter.weight_decay = 0;
    known.push_back(parameter.name);
  }
  Problems problems;
  follow_trunk(settings, problems);
  for (const Component& entry : settings.modules) {
    if (std::ranges::none_of(known, [&](const std::string& name) { return matches(entry.name, name); })) {
      problems.push_back({fmt::format("{}modules has the pattern {}, which matches no module or parameter",
                                      entry.origin.prefix(), in_quotes(entry.name)),
                          "use names such as: " + listed(known, 12), closest_note(entry.name, known)});
    }
    for (Parameter& parameter : parameters_) {
      if (reaches(entry.name, parameter.name)) parameter.apply(entry.options);
    }
  }
  for (const auto& [name, knob] : knobs) {
    const std::optional<ModuleKnob> group = module_knob(name);
    bool is_used = false;
    for (Parameter& parameter : parameters_) {
      if (!group || !reaches(group->pattern, parameter.name)) continue;
      (group->is_of_lr ? parameter.lr_knobs : parameter.decay_knobs).push_back(&knob);
      is_used = true;
    }
    if (!group || is_used) continue;
    problems.push_back({fmt::format("the knob {} has the pattern {}, which reaches no parameter", in_quotes(name),
                                    in_quotes(group->pattern)),
                        "use names such as: " + listed(known, 12), closest_note(group->pattern, known)});
  }
  refuse_if_any(problems);
}

void ParameterGroups::follow_trunk(const Settings& settings, Problems& problems) {
  constexpr std::string_view kTrunk = "trunk.";
  const Options& optimizer = settings.optimizer.options;
  const auto is_frozen = find_spec(trunks(), settings.trunk.name)->is_frozen;
  int64_t last = 0;
  for (const Parameter& parameter : parameters_) last = std::max(last, layer_of(parameter.name));
  for (Parameter& parameter : parameters_) {
    if (!parameter.name.starts_with(kTrunk)) continue;
    parameter.frozen = is_frozen != nullptr && is_frozen(settings.trunk.options, parameter.name.substr(kTrunk.size()));
    if (!parameter.name.starts_with("trunk.norm."))
      parameter.layer_factor = std::pow(optimizer.number("layer_decay"), last + 1 - layer_of(parameter.name));
  }
  if (last > 0 || optimizer.number("layer_decay") == 1) return;
  problems.push_back({optimizer["layer_decay"].origin.prefix() +
                          "optimizer.layer_decay needs a trunk with modules such as blocks.0 or layer1",
                      "set optimizer.layer_decay to 1, and give its modules an lr_scale under `modules`"});
}

void ParameterGroups::set_frozen(const Selection& selection, bool frozen) {
  if (frozen) {
    frozen_.insert(&selection);
  } else {
    frozen_.erase(&selection);
  }
}

std::vector<bool> ParameterGroups::frozen(const ModuleHolds& holds) const {
  std::set<size_t> by_hooks;
  for (const Selection* selection : frozen_) by_hooks.insert(selection->ids.begin(), selection->ids.end());
  std::vector<bool> frozen;
  frozen.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_)
    frozen.push_back(parameter.frozen || by_hooks.contains(parameter.id) ||
                     holds.holds(ModuleHolds::kFrozen, parameter.name));
  return frozen;
}

// A module's own weight decay stands in for the knob's base, so schedules reach it too.
std::vector<Rate> ParameterGroups::rates(const Knob& lr, Knob weight_decay) const {
  const double configured = weight_decay.base;
  std::vector<Rate> rates;
  rates.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) {
    weight_decay.base = parameter.weight_decay.value_or(configured);
    Rate& rate = rates.emplace_back(
        Rate{(parameter.has_constant_lr ? lr.base : lr.value()) * parameter.lr_scale * parameter.layer_factor,
             weight_decay.value()});
    for (const Knob* knob : parameter.lr_knobs) rate.lr *= knob->value();
    for (const Knob* knob : parameter.decay_knobs) rate.weight_decay *= knob->value();
  }
  return rates;
}

}  // namespace core

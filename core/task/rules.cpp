#include "core/task/rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/reach.hpp"
#include "core/hooks/tensor_table.hpp"

namespace core {
namespace {

void apply(const Options& attributes, Rule& rule) {
  if (attributes.has("lr_scale")) rule.lr_scale = attributes.number("lr_scale");
  if (attributes.has("weight_decay")) rule.weight_decay = attributes.number("weight_decay");
  if (attributes.has("frozen")) rule.frozen = attributes.flag("frozen");
}

}  // namespace

std::vector<Rule> make_rules(const Settings& settings, const Names& modules, const std::vector<Parameter>& parameters) {
  std::vector<Rule> rules(parameters.size());
  for (size_t i = 0; i < rules.size(); ++i) {
    if (parameters[i].dimensions <= 1 && !settings.optimizer.options.flag("decay_biases_and_norms"))
      rules[i].weight_decay = 0;
  }
  Names known = modules;
  for (const Parameter& parameter : parameters) known.push_back(parameter.name);
  Problems problems;
  for (const Component& entry : settings.modules) {
    if (std::ranges::none_of(known, [&](const std::string& name) { return matches(entry.name, name); })) {
      problems.push_back({fmt::format("{}modules has the pattern {}, which matches no module or parameter",
                                      entry.origin.prefix(), in_quotes(entry.name)),
                          "use names such as: " + listed(known, 12), closest_note(entry.name, known)});
    }
    for (size_t i = 0; i < rules.size(); ++i) {
      if (reaches(entry.name, parameters[i].name)) apply(entry.options, rules[i]);
    }
  }
  refuse_if_any(problems);
  return rules;
}

}  // namespace core

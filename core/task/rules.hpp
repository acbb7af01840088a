// What the config says of each parameter. It is kept beside the model, by name, so it holds for any kind of module and
// can shadow nothing in one.
#pragma once

#include "core/task/engine.hpp"

namespace core {

struct Rule {
  double lr_scale = 1;
  std::optional<double> weight_decay{};  // in place of the optimizer's
  bool frozen = false;
};

struct Parameter {
  std::string name;  // such as trunk.layer1.conv.weight
  size_t dimensions;
};

// A pattern reaches the parameters that it matches, and all that lies within the modules that it matches. A later one
// wins. Refuses one that matches nothing.
std::vector<Rule> make_rules(const Settings& settings, const Names& modules, const std::vector<Parameter>& parameters);

}  // namespace core

// A config as the trainer uses it. The `plugins` section is read by core/hooks, against the hooks' manifests.
#pragma once

#include <map>

#include "core/config/keys.hpp"

namespace core {

// A method, trunk, optimizer or view operation, with its keys.
struct Component {
  std::string name;
  Options options;
  Origin origin{};
};

using View = std::vector<Component>;

struct Settings {
  uint64_t seed = 0;
  Options data;
  Component method;
  std::vector<View> views;
  Component trunk;
  Component optimizer;
  Options train;
  std::optional<Options> knn;  // these two are empty where the evaluation is off
  std::optional<Options> linear;
  std::vector<Component> modules;  // each is named by its pattern
  Options rehearsal;

  std::map<std::string, double> knobs;  // their configured values
  Node written;                         // the resolved config, without `plugins`

  // What the loop and the evaluations write.
  Names metrics() const;
};

// Gives settings that can be used for further checks even if there are problems.
Settings read_settings(const Node& config, Problems& problems);

// Whether a data path is a name such as fashion-mnist:train.
bool is_named_data(std::string_view path);

}  // namespace core

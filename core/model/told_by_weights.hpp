// The keys that a config leaves to its weights: what the trunk is, and how its images are prepared.
#pragma once

#include "core/base/problems.hpp"
#include "core/config/node.hpp"

namespace core {

struct ConfigVersions {
  const Node& config;
  const Node& readable;  // the same, but with paths at which the files of packs can be read
  const Node& earlier;   // of the run that this one goes on with, or null
};

// Gives a layer for over the config, which changes no key that is set but to pin a model of the hub. If the earlier run
// began from the same weights, its config is taken at its word, and they are not read.
Node told_by_weights(const ConfigVersions& versions, Problems& problems);

}  // namespace core

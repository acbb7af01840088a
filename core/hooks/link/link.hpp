// The linker: it settles, from manifests alone, who serves each requirement, and that every name means something.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// What the run has without any hook.
struct HostOffer {
  Names metrics;
  Names knobs;
  std::string libtorch;  // MAJOR.MINOR
  int64_t accumulate = 1;
  Names outputs{};
};

// Sets each instance's providers, and sorts the instances into the order in which their handlers run.
void link(Instances& instances, const HostOffer& host, Problems& problems);

// The host's metrics, and then those that hooks write.
Names all_metrics(const Instances& instances, const Names& host_metrics);

}  // namespace core

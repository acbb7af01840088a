#include "core/hooks/link/rank_rules.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

const Instance* find(const Instances& instances, const std::string& name) {
  const auto found = std::ranges::find(instances, name, &Instance::name);
  return found != instances.end() ? &*found : nullptr;
}

bool needs_all(const std::string& method) {
  const auto service = std::ranges::find(host_services(), method, &HookMethod::name);
  return service != host_services().end() && service->is_collective;
}

// Words that follow a hook's name; empty if it can do without the other ranks. A circle of requirements is refused
// elsewhere, and only must not hang this.
std::string why_it_needs_all(const Instances& instances, const Instance& instance, size_t depth = 0) {
  const Manifest& manifest = instance.manifest();
  for (const OptionSpec& option : manifest.options) {
    if (option.role == Role::kMutableTensors || option.role == Role::kCopies || option.role == Role::kKnob ||
        option.role == Role::kParameter)
      return fmt::format("changes the run through its option {}, of type {}", option.key.name, option.type);
  }
  for (size_t i = 0; i < instance.providers.size() && depth < 8; ++i) {
    const std::string& method = manifest.requirements[i].name;
    if (needs_all(method)) return fmt::format("requires {}, which needs all ranks", method);
    const Instance* provider = find(instances, instance.providers[i]);
    const std::string why = provider != nullptr ? why_it_needs_all(instances, *provider, depth + 1) : "";
    if (!why.empty()) return fmt::format("requires {} of '{}', which {}", method, provider->name, why);
  }
  return "";
}

std::string what_it_lacks(const Instances& instances, const Instance& instance) {
  const Names reads = instance.named_by(Role::kReads);
  for (const Instance& other : instances) {
    if (other.manifest().ranks() != Ranks::kFirst) continue;
    if (std::ranges::count(instance.providers, other.name) > 0) return fmt::format("calls '{}'", other.name);
    for (const std::string& metric : reads) {
      if (other.writes(metric)) return fmt::format("reads {} from '{}'", metric, other.name);
    }
  }
  return "";
}

}  // namespace

void check_ranks(const Instances& instances, int ranks, Problems& problems) {
  for (const Instance& instance : instances) {
    const Manifest& manifest = instance.manifest();
    if (manifest.ranks() != Ranks::kFirst) {
      const std::string lack = ranks > 1 ? what_it_lacks(instances, instance) : "";
      if (lack.empty()) continue;
      problems.push_back(
          {fmt::format("hook '{}' runs on all ranks and {}, which runs on the first alone", instance.name, lack),
           "declare the same ranks for both, or train on one rank"});
    } else if (const std::string why = why_it_needs_all(instances, instance);
               !why.empty() && (ranks > 1 || manifest.declared_ranks)) {
      problems.push_back(
          {fmt::format("hook '{}' runs on the first rank alone{}, and {}", instance.name,
                       manifest.declared_ranks ? "" : ", as any with an output or external field does", why),
           "declare its ranks as all, and have it write only where run.rank is 0"});
    }
  }
}

Instances on_rank(Instances instances, int rank) {
  std::erase_if(instances, [&](const Instance& each) { return rank > 0 && each.manifest().ranks() == Ranks::kFirst; });
  return instances;
}

}  // namespace core

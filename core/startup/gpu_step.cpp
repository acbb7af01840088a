#include "core/startup/gpu_step.hpp"

#include <fmt/format.h>

#include "core/config/components.hpp"
#include "core/config/flags.hpp"

namespace core {
namespace {

std::string why_no_graphs(const Plan& plan) {
  const Settings& settings = plan.settings;
  if (is_set_to(settings.train, "graphs", false)) return "train.graphs is false";
  if (settings.train.text("device") == "cpu") return "train.device is cpu";
  if (plan.rank_info.size > 1) return "they are made only for a single rank";
  if (!find_spec(methods(), settings.method.name)->fits_graphs)
    return fmt::format("the method {} does work on the host in each pass", settings.method.name);
  if (find_spec(methods(), settings.method.name)->needs_mask_token && !is_set_to(settings.train, "fused_kernels", true))
    return fmt::format("the method {} has them only if train.fused_kernels is true", settings.method.name);
  for (const Component& trunk : {settings.trunk, settings.teacher.value_or(settings.trunk)}) {
    if (!find_spec(trunks(), trunk.name)->fits_graphs)
      return fmt::format("a {} trunk may do work on the host in each pass", trunk.name);
  }
  return "";
}

bool can_change_tensors(const Instance& hook) {
  return std::ranges::any_of(hook.manifest().options, [&](const OptionSpec& option) {
    return option.role == Role::kMutableTensors && hook.options.has(option.key.name);
  });
}

// A hook may also change the model through the methods of those that it calls, and that they call.
bool steers_backward(const Instance& hook, const Instances& hooks) {
  if (hook.manifest().needs("host.add_loss")) return true;
  if (!hook.manifest().handles(Event::on_loss)) return false;
  std::vector<const Instance*> reached = {&hook};
  for (size_t i = 0; i < reached.size(); ++i) {
    if (can_change_tensors(*reached[i])) return true;
    for (const Instance& other : hooks) {
      if (std::ranges::count(reached[i]->providers, other.name) > 0 && std::ranges::count(reached, &other) == 0)
        reached.push_back(&other);
    }
  }
  return false;
}

}  // namespace

GpuStep gpu_step_of(const Plan& plan) {
  GpuStep step{why_no_graphs(plan), {}, {}};
  for (const Instance& hook : plan.hooks) {
    if (steers_backward(hook, plan.hooks)) step.before_backward.push_back(hook.name);
    if (hook.manifest().handles(Event::on_backward) && hook.selects_from("gradients"))
      step.before_update.push_back(hook.name);
  }
  return step;
}

void check_graphs(const Plan& plan, Problems& problems) {
  if (!is_set_to(plan.settings.train, "graphs", true)) return;
  if (const std::string why = why_no_graphs(plan); !why.empty()) {
    problems.push_back({plan.settings.train["graphs"].origin.prefix() +
                            "train.graphs is true, and this run can have no CUDA graphs: " + why,
                        "set train.graphs to auto"});
  }
}

}  // namespace core

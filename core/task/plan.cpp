#include "core/task/plan.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "core/config/layers.hpp"
#include "core/config/yaml.hpp"
#include "core/store/run_folder.hpp"
#include "core/task/plan_parts.hpp"

namespace core {
int available_threads() {
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  const double count = parse_number(chosen != nullptr ? chosen : "").value_or(0);
  if (count >= 1 && count <= 1024) return static_cast<int>(count);
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Names Plan::outputs() const {
  Names names = host_outputs();
  for (const Instance& instance : hooks) std::ranges::copy(instance.manifest().outputs, std::back_inserter(names));
  return names;
}

Plan make_plan(const Request& request) {
  Problems problems;
  Node config;
  if (!collect(problems, [&] { config = load_config(request.config, problems); })) throw Refusal(problems);
  for (const std::string& assignment : request.sets) apply_set(config, assignment, problems);

  Plan plan;
  plan.settings = read_settings(config, problems);
  plan.out = resolve_path(request.out.empty() ? "runs" / request.config.stem() : request.out, {});
  collect(problems, [&] { choose_and_link(plan, config, request, problems); });
  open_data(plan, problems);
  collect(problems, [&] { check_available(plan.out); });
  refuse_if_any(problems);

  plan.config_text = to_yaml(plan.config);
  plan.threads = static_cast<int>(plan.settings.train.integer_if_given("threads").value_or(available_threads()));
  plan.workers = plan.settings.data.integer_if_given("workers").value_or(std::clamp(plan.threads / 4, 1, 16));
  take_digests(plan.hooks);
  return plan;
}

std::string libtorch_version() { return SSLRUN_LIBTORCH_VERSION; }

}  // namespace core

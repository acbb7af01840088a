#include "core/task/plan.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "core/config/layers.hpp"
#include "core/config/yaml.hpp"
#include "core/hooks/ranks.hpp"
#include "core/models/check.hpp"
#include "core/store/run_folder.hpp"
#include "core/task/plan_parts.hpp"

namespace core {
namespace {

void check_batch_per_rank(const Plan& plan, Problems& problems) {
  const Options& train = plan.settings.train;
  const int64_t part = train.integer("batch_size") / train.integer("accumulate");
  if (part >= plan.place.size || plan.place.size == 1) return;
  problems.push_back(
      {fmt::format(
           "{}train.batch_size gives {} for each accumulated part, expected at least one for each of the {} ranks",
           train["batch_size"].origin.prefix(), counted(part, "image"), plan.place.size),
       "raise train.batch_size, or lower train.accumulate or the ranks"});
}

}  // namespace

int available_threads(int local_ranks) {
  for (const char* variable : {"OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"}) {
    const char* chosen = std::getenv(variable);
    const double count = parse_number(chosen != nullptr ? chosen : "").value_or(0);
    // A batch script is one task, whose cores the ranks that it starts itself must share.
    const bool is_shared = variable[0] == 'S' && find_place(1).size == 1;
    if (count >= 1 && count <= 1024) return std::max(1, static_cast<int>(count) / (is_shared ? local_ranks : 1));
  }
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(1, CPU_COUNT(&cores) / local_ranks) : 1;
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
  collect(problems, [&] { plan.place = find_place(request.ranks); });
  check_ranks(plan.hooks, plan.place.size, problems);
  check_batch_per_rank(plan, problems);
  open_data(plan, problems);
  if (plan.train) check_model(plan.settings, plan.format.channels, plan.format.size, problems);
  collect(problems, [&] { check_available(plan.out); });
  refuse_if_any(problems);

  plan.config_text = to_yaml(plan.config);
  plan.threads = static_cast<int>(
      plan.settings.train.integer_if_given("threads").value_or(available_threads(plan.place.local_size)));

  take_digests(plan.hooks);
  return plan;
}

std::string libtorch_version() { return SSLRUN_LIBTORCH_VERSION; }

}  // namespace core

#include "core/startup/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/python.hpp"
#include "core/config/flags.hpp"
#include "core/config/python_parts.hpp"
#include "core/hooks/link/rank_rules.hpp"
#include "core/hooks/manifest/own_parameters.hpp"
#include "core/model/check.hpp"
#include "core/ranks/threads.hpp"
#include "core/startup/gpu_step.hpp"
#include "core/startup/plan_steps.hpp"
#include "core/store/run_folder.hpp"

namespace core {
namespace {

void check_batch_per_rank(const Plan& plan, Problems& problems) {
  const Options& train = plan.settings.train;
  const int64_t micro_batch = train.integer("batch_size") / train.integer("accumulate");
  if (micro_batch >= plan.least_micro_batch() || plan.rank_info.size == 1) return;
  if (!plan.syncs_batch_norm()) {
    problems.push_back(
        {fmt::format("{}train.sync_batch_norm is false, and train.batch_size gives {} for each accumulated "
                     "part, expected at least two for each of the {} ranks: BatchNorm cannot normalise one",
                     train["sync_batch_norm"].origin.prefix(), counted(micro_batch, "image"), plan.rank_info.size),
         "raise train.batch_size, lower train.accumulate or the ranks, or set train.sync_batch_norm to true"});
    return;
  }
  problems.push_back(
      {fmt::format(
           "{}train.batch_size gives {} for each accumulated part, expected at least one for each of the {} ranks",
           train["batch_size"].origin.prefix(), counted(micro_batch, "image"), plan.rank_info.size),
       "raise train.batch_size, or lower train.accumulate or the ranks"});
}

// The number of features is known only once the model is built.
void check_own_parameters(const Plan& plan, Problems& problems) {
  for (const Instance& hook : plan.hooks) {
    for (const OptionSpec& option : hook.manifest().options) {
      if (option.role == Role::kParameter)
        collect(problems, [&] { own_parameter_shape(hook, option, 1, std::ssize(plan.train->classes())); });
    }
  }
}

bool needs_python(const Plan& plan) {
  return !python_parts(plan.settings).empty() ||
         std::ranges::any_of(plan.hooks, [](const Instance& each) { return each.file.python.has_value(); });
}

}  // namespace

Names Plan::outputs() const {
  Names names = host_outputs();
  for (const Instance& instance : hooks) std::ranges::copy(instance.manifest().outputs, std::back_inserter(names));
  return names;
}

bool Plan::any_hook_needs(std::string_view service) const {
  return std::ranges::any_of(hooks, [&](const Instance& each) { return each.manifest().needs(service); });
}

bool Plan::syncs_batch_norm() const {
  return rank_info.size == 1 || !is_set_to(settings.train, "sync_batch_norm", false);
}

bool Plan::shows_pixels() const {
  return std::ranges::any_of(hooks, [](const Instance& each) { return each.manifest().handles(Event::on_pixels); }) ||
         std::ranges::any_of(settings.views, has_python_operation);
}

fs::path output_folder_of(const Request& request) {
  return resolve_path(request.out.empty() ? "runs" / request.config.stem() : request.out, {});
}

Plan make_plan(const Request& request, bool will_run) {
  Problems problems;
  Plan plan;
  plan.out = output_folder_of(request);
  configure_and_link(plan, request, problems);
  if (problems.empty()) check_python_parts(python_parts(plan.settings), problems);
  // Before the data is opened, which the interpreter would do again.
  if (will_run && problems.empty() && needs_python(plan)) require_python();
  collect(problems, [&] { plan.rank_info = find_rank_info(request.ranks); });
  check_ranks(plan.hooks, plan.rank_info.size, problems);
  check_batch_per_rank(plan, problems);
  if (problems.empty()) check_graphs(plan, problems);
  open_data(plan, request, problems);
  if (plan.train) check_model(plan.settings, plan.format.channels, plan.format.size, problems, plan.warnings);
  if (plan.train) check_own_parameters(plan, problems);
  collect(problems, [&] { check_available(plan.out); });
  refuse_if_any(problems);

  note_doubts(plan);
  plan.threads = static_cast<int>(
      plan.settings.train.integer_if_given("threads").value_or(available_threads(plan.rank_info.local_size)));

  take_digests(plan.hooks);
  return plan;
}

}  // namespace core

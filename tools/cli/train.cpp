#include "core/train/train.hpp"

#include <fmt/format.h>

#include "core/base/signals.hpp"
#include "core/http/object_store.hpp"
#include "core/rehearsal/rehearsal.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

using core::shell_word;
using core::shown;
using core::Status;

void print_results(const Arguments& arguments, const core::Plan& plan, const core::TrainResult& result) {
  const std::string& reason = result.outcome.reason;
  print(fmt::format("{} after {}, at {:.0f} images/s{}", name_of(result.outcome.status),
                    core::counted(result.steps, "step"), result.images_per_s,
                    reason.empty() ? "" : " (" + reason + ")"));
  for (const core::Metric& metric : result.metrics) {
    if (metric.step == 0 || metric.is_member || metric.name == "lr" || metric.name == "images_per_s") continue;
    if (!metric.name.starts_with("baseline/")) print(fmt::format("  {:<20} {:.4g}", metric.name, metric.value));
  }
  if (!result.changes.empty()) print("against the starting weights:");
  for (const std::string& line : result.changes) print("  " + line);
  for (const std::string& warning : result.warnings) print("warning: " + core::printable(warning));
  const std::string out = shell_word(shown(plan.out));
  const std::string program = shell_word(arguments.program);
  print(fmt::format("results are in {}: {}", shown(plan.out),
                    core::listed(core::look_into(plan.out, plan.outputs()).outputs)));
  for (const std::string& file : result.results) print("result: " + core::printable(shown(file)));
  print("to try next:");
  if (!core::list_checkpoints(plan.out / "checkpoints").empty()) {
    print(fmt::format("  {} export {} --to trunk.safetensors", program, out));
  }
  print(fmt::format("  {} {} --out {} --set train.epochs={}{} --plugins report", program,
                    shell_word(shown(plan.out / "config.yaml")), shell_word(shown(plan.out) + "-longer"),
                    5 * plan.schedule.epochs(), plan.settings.train.has("max_steps") ? " --set train.max_steps=" : ""));
  print(fmt::format("  {} new my_hook --lang cpp", program));
}

void tell_failure(const core::Plan& plan, const core::TrainResult& result) {
  core::Problem problem{result.outcome.reason};
  problem.notes.push_back(result.took_a_step ? fmt::format("the run failed at step {}", result.last_step)
                                             : "nothing was trained");
  for (const core::HookFailure& failure : result.outcome.broken) {
    if (failure.what() != problem.text) problem.notes.push_back(fmt::format("also: {}", failure.what()));
  }
  if (!result.diagnostics.empty()) problem.notes.push_back("diagnostics: " + shown(result.diagnostics));
  const std::vector<core::fs::path> saved = core::list_checkpoints(plan.out / "checkpoints");
  problem.notes.push_back(saved.empty() ? "no checkpoint was saved" : "last good checkpoint: " + shown(saved.front()));
  problem.fix = saved.empty() ? "mend the cause, and run again; after a change to the config, add --overwrite"
                              : "mend the cause, and run the same command to go on; after a change to the config, add "
                                "--resume auto or --overwrite";
  if (!result.outcome.fix.empty()) problem.fix = result.outcome.fix;
  leave_for_caller({problem});
  std::fputs(core::render(problem).c_str(), stderr);
}

int report(const Arguments& arguments, const core::Plan& plan, const core::TrainResult& result) {
  const bool is_first = plan.rank_info.rank == 0;
  switch (result.outcome.status) {
    case Status::kFailed:
      if (plan.rank_info.local_rank == 0) tell_failure(plan, result);
      return result.took_a_step ? kFailed : kRefused;
    case Status::kInterrupted:
      if (is_first) {
        core::tell(fmt::format("interrupted after step {} ({}); run the same command to go on", result.steps,
                               result.outcome.reason));
      }
      return kSavedAfterSignal;
    default:
      if (is_first) print_results(arguments, plan, result);
      return kDone;
  }
}

int run_job(const Arguments& arguments, core::RankInfo& rank_info) {
  core::Job job = core::open_job(arguments.request, rank_info);
  if (job.status) return *job.status;
  if (!job.start.is_done) {
    const core::Names unrehearsed = arguments.request.rehearse ? core::rehearse(job.plan, *job.rendezvous)
                                                               : core::names_of(job.plan.hooks, &core::Instance::name);
    return report(arguments, job.plan, core::train(job, unrehearsed));
  }
  if (rank_info.rank > 0) return kDone;
  for (const std::string& note : job.start.notes) core::tell(note);
  print(fmt::format("the run in {} has already ended; there is nothing to do", shown(job.plan.out)));
  return kDone;
}

// A job that has been requeued after an outage may meet it again, and should then be requeued again.
bool waits_for_a_service(const core::Request& request) {
  return core::has_met_outage() && !core::list_checkpoints(core::output_folder_of(request) / "checkpoints").empty();
}

}  // namespace

// All ranks refuse alike, so one on each machine says why.
int train(const Arguments& arguments) {
  core::RankInfo rank_info;
  try {
    return run_job(arguments, rank_info);
  } catch (const core::Refusal& refusal) {
    if (waits_for_a_service(arguments.request)) {
      if (rank_info.local_rank == 0)
        core::tell(std::string(refusal.what()) + "the run is safe; run the same command later");
      return kSavedAfterSignal;
    }
    if (rank_info.local_rank == 0) throw;
    return kRefused;
  } catch (const core::Interrupted&) {
    if (rank_info.local_rank == 0) throw;
    return kSavedAfterSignal;
  }
}

}  // namespace cli

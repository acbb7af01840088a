#include "core/train/train.hpp"

#include <fmt/format.h>

#include "core/base/json.hpp"
#include "core/base/signals.hpp"
#include "core/data/background_check.hpp"
#include "core/hooks/link/rank_rules.hpp"
#include "core/hooks/native/load.hpp"
#include "core/model/engine_library.hpp"
#include "core/startup/findings.hpp"
#include "core/train/crash_guard.hpp"
#include "core/train/score_changes.hpp"
#include "core/train/session.hpp"
#include "core/train/summary.hpp"

namespace core {
namespace {

void tell_beginning(const Plan& plan, const StartPoint& start, const Engine& engine) {
  for (const std::string& note : start.notes) tell(note);
  if (start.checkpoint)
    tell(fmt::format("resuming after step {} from {}", start.checkpoint->record.position.step,
                     shown(start.checkpoint->folder)));
  for (const Dataset* data : {plan.train.get(), plan.test.get()}) {
    if (data != nullptr && !data->passed_over().empty()) tell(data->subject() + ": " + data->passed_over());
  }
  std::string workers = engine.device() != nullptr ? "a GPU" : counted(plan.threads, "thread");
  if (plan.rank_info.size > 1) {
    workers = fmt::format("{} {} ranks with {} each", plan.rank_info.size,
                          plan.settings.train.text("parallel") == "shard" ? "sharded" : "replicated", workers);
  }
  tell(fmt::format("training {} with {} on {}: {} of {}, {}, {}", plan.settings.trunk.name, plan.settings.method.name,
                   counted(plan.schedule.images, "image"), counted(plan.schedule.steps, "step"),
                   plan.schedule.batch_size, engine.precision(), workers));
}

fs::path write_backtrace(const Plan& plan, const sslrun_run& run, const std::string& text) {
  const fs::path file =
      plan.out / "diagnostics" /
      fmt::format("step-{}-error{}.txt", run.step, run.rank == 0 ? "" : fmt::format("-rank{}", run.rank));
  make_folder(file.parent_path());
  write_file(file, {text});
  return file;
}

// Called from another thread, when the loop's own is stuck.
void report_abort(const Plan& plan, const std::string& verdict, int64_t step, bool has_folder) {
  if (plan.rank_info.local_rank == 0)
    std::fputs(render({verdict, "mend the cause; the same command goes on from the last checkpoint"}).c_str(), stderr);
  if (!has_folder) return;
  try {
    write_file(plan.out / "summary.json", {to_text({{"status", "failed"}, {"reason", verdict}, {"steps", step}})});
  } catch (const FileError& error) {
    tell(std::string("warning: ") + error.what());
  }
}

}  // namespace

TrainResult train(Job& job, const Names& unrehearsed) {
  const Plan& plan = job.plan;
  StartPoint& start = job.start;
  const MakeEngine make_engine = load_engine();
  start.record.data = plan.train->identity();
  start.record.data_sample = plan.train->sample();
  const Instances hooks = on_rank(plan.hooks, plan.rank_info.rank);
  const bool is_first = plan.rank_info.rank == 0;
  CallSite call_site;
  CrashGuard guard(hooks, call_site, plan.rank_info);
  std::atomic<bool> has_folder = false;
  const std::unique_ptr<World> world = job.rendezvous->form_world(
      "run", {location_in_hooks(hooks, call_site),
              [&](const std::string& verdict) { report_abort(plan, verdict, call_site.step, has_folder); }});
  const AllGather all_gather = [&](const std::string& mine) { return world->all_gather("start-up", mine); };
  LoadedHooks loaded{hooks, {}, call_site};
  std::optional<FolderLock> lock;  // before the session, so that it is held until the last checkpoint is written
  std::unique_ptr<Session> made;
  run_on_all_ranks(all_gather, [&] {
    loaded.tables = load_tables(hooks, call_site);
    const RunSetup setup{plan.schedule, plan.out, start.record.id, start.record.attempt, false,
                         is_first,      {},       unrehearsed};
    made = std::make_unique<Session>(plan, loaded, setup, make_engine, *world);
    made->require_memory_for_evaluation();
    if (start.checkpoint) made->restore(*start.checkpoint, start.record.reset_state);
    if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
  });
  Session& session = *made;
  session.require_one_kind_of_device();
  run_on_all_ranks(all_gather, [&] {
    if (!is_first) return;
    session.require_disk_space();
    lock.emplace(claim_folder(plan, start));
    has_folder = true;
    session.tidy_checkpoints(start.checkpoint ? &*start.checkpoint : nullptr);
    for (const std::string& doubt : session.doubts()) tell("warning: " + doubt);
    tell_beginning(plan, start, session.engine());
  });
  run_on_all_ranks(all_gather, [&] { make_folder(plan.out); });

  start.checkpoint.reset();
  guard.begin_run(is_first ? plan.out / "summary.json" : fs::path());
  const RunState& state = session.state();
  const int64_t first_step = state.position.step;
  std::optional<BackgroundCheck> check;
  if (is_first && !skips_bad_images(plan.settings))
    check.emplace(std::vector<const Dataset*>{plan.train.get(),
                                              plan.settings.data.has("eval_train") ? plan.eval_train.get() : nullptr,
                                              plan.test ? plan.eval_test.get() : nullptr},
                  plan.format.channels);
  Outcome outcome = session.run();
  check.reset();
  const Names warnings = session.doubts();
  fs::path backtrace;
  try {
    if (is_first) write_file(plan.out / "summary.json", {session.summary()});
    if (!outcome.backtrace.empty()) backtrace = write_backtrace(plan, state.run, outcome.backtrace);
  } catch (const FileError& error) {
    if (outcome.status == Status::kFailed) tell(std::string("warning: ") + error.what());
    if (outcome.status != Status::kFailed) outcome = {Status::kFailed, error.what()};
  }
  return {outcome,
          state.run.step > first_step,
          state.run.step,
          state.position.step,
          images_per_second(state),
          session.runtime().scalars.metrics,
          backtrace.empty() ? session.last_snapshot() : backtrace,
          warnings,
          existing_results(state),
          changes_as_lines(state.position.changes)};
}

}  // namespace core

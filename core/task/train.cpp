#include "core/task/train.hpp"

#include <fmt/format.h>

#include "core/hooks/load.hpp"
#include "core/task/crash.hpp"
#include "core/task/rehearsal.hpp"
#include "core/task/signals.hpp"
#include "core/task/state.hpp"
#include "core/task/summary.hpp"
#include "core/task/trial.hpp"

namespace core {
namespace {

void load_data(const Plan& plan) {
  Problems problems;
  collect(problems, [&] { plan.train->load(); });
  if (plan.test) collect(problems, [&] { plan.test->load(); });
  refuse_if_any(problems);
}

// Gives the hooks that it left out.
Names rehearse_and_tell(const Plan& plan, MakeEngine make_engine) {
  const Clock::time_point began = Clock::now();
  rehearse(plan, make_engine);
  const auto left_out = left_out_of_rehearsal(plan.hooks);
  tell(fmt::format("rehearsed {} in {:.1f} s", counted(std::ssize(plan.hooks) - std::ssize(left_out), "hook"),
                   seconds_since(began)));
  for (const auto& [name, why] : left_out) tell(fmt::format("hook '{}' is not rehearsed: {}", name, why));
  return keys_of(left_out);
}

void tell_beginning(const Session& session, const Start& start) {
  for (const std::string& note : start.notes) tell(note);
  if (start.checkpoint)
    tell(fmt::format("resuming after step {} from {}", session.position.step, shown(start.checkpoint->folder)));
  const Plan& plan = session.plan;
  tell(fmt::format("training {} with {} on {}: {} of {}, {}, {}", plan.settings.trunk.name, plan.settings.method.name,
                   counted(plan.schedule.images, "image"), counted(plan.schedule.steps, "step"),
                   plan.schedule.batch_size, session.engine->precision(), counted(plan.threads, "thread")));
}

}  // namespace

Result train(const Plan& plan, Start start, bool with_rehearsal) {
  watch_for_signals();
  load_data(plan);
  const MakeEngine make_engine = load_engine();
  const Names unrehearsed =
      with_rehearsal ? rehearse_and_tell(plan, make_engine) : names_of(plan.hooks, &Instance::name);

  start.record.data = plan.train->identity();
  Breadcrumb breadcrumb;
  CrashGuard guard(plan.hooks, breadcrumb);
  const Cast cast{plan.hooks, load_tables(plan.hooks, breadcrumb), breadcrumb};
  std::optional<FolderLock> lock;  // before the session, so that it is held until the last checkpoint is written
  Session session(plan, cast, {plan.schedule, plan.out, start.record.id, start.record.data, start.record.attempt},
                  make_engine);
  if (start.checkpoint) restore(session, *start.checkpoint, start.record.reset_state);
  if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);

  lock.emplace(claim_folder(plan, start));
  session.shelf.tidy(start.checkpoint ? &*start.checkpoint : nullptr);
  tell_beginning(session, start);
  start.checkpoint.reset();
  guard.begin_run(plan.out);
  const int64_t first_step = session.position.step;
  Outcome outcome = run_loop(session);
  try {
    write_summary(session, outcome, unrehearsed);
  } catch (const FileError& error) {
    if (outcome.status == Status::kFailed) tell(std::string("warning: ") + error.what());
    if (outcome.status != Status::kFailed) outcome = {Status::kFailed, error.what()};
  }
  return {outcome,
          session.run.step > first_step,
          session.run.step,
          session.position.step,
          images_per_second(session),
          session.runtime.board.metrics,
          session.last_snapshot};
}

}  // namespace core

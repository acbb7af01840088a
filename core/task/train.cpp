#include "core/task/train.hpp"

#include <fmt/format.h>

#include "core/hooks/load.hpp"
#include "core/hooks/ranks.hpp"
#include "core/store/json.hpp"
#include "core/task/crash.hpp"
#include "core/task/rehearsal.hpp"
#include "core/task/saver.hpp"
#include "core/task/signals.hpp"
#include "core/task/state.hpp"
#include "core/task/summary.hpp"
#include "core/task/together.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

// Gives the hooks that it left out.
Names rehearse_and_tell(const Plan& plan, MakeEngine make_engine, Meeting& meeting) {
  const Clock::time_point began = Clock::now();
  rehearse(plan, make_engine, meeting);
  const auto left_out = left_out_of_rehearsal(plan.hooks);
  if (plan.place.rank > 0) return keys_of(left_out);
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
  for (const Dataset* data : {plan.train.get(), plan.test.get()}) {
    if (data != nullptr && !data->passed_over().empty()) tell(data->subject() + ": " + data->passed_over());
  }
  std::string workers = session.engine->device() != nullptr ? "a GPU" : counted(plan.threads, "thread");
  if (plan.place.size > 1) {
    workers = fmt::format("{} {} ranks with {} each", plan.place.size,
                          plan.settings.train.text("parallel") == "shard" ? "sharded" : "replicated", workers);
  }
  tell(fmt::format("training {} with {} on {}: {} of {}, {}, {}", plan.settings.trunk.name, plan.settings.method.name,
                   counted(plan.schedule.images, "image"), counted(plan.schedule.steps, "step"),
                   plan.schedule.batch_size, session.engine->precision(), workers));
}

// Called from another thread, when the loop's own is stuck.
void write_last_words(const Plan& plan, const std::string& verdict, int64_t step, bool has_folder) {
  if (plan.place.local_rank == 0)
    std::fputs(render({verdict, "mend the cause; the same command goes on from the last checkpoint"}).c_str(), stderr);
  if (!has_folder) return;
  try {
    write_file(plan.out / "summary.json", {to_text({{"status", "failed"}, {"reason", verdict}, {"steps", step}})});
  } catch (const FileError& error) {
    tell(std::string("warning: ") + error.what());
  }
}

}  // namespace

Result train(Job& job, bool with_rehearsal) {
  const Plan& plan = job.plan;
  Start& start = job.start;
  const MakeEngine make_engine = load_engine();
  const Names unrehearsed =
      with_rehearsal ? rehearse_and_tell(plan, make_engine, *job.meeting) : names_of(plan.hooks, &Instance::name);

  start.record.data = plan.train->identity();
  const Instances hooks = on_rank(plan.hooks, plan.place.rank);
  const bool is_first = plan.place.rank == 0;
  Breadcrumb breadcrumb;
  CrashGuard guard(hooks, breadcrumb, plan.place);
  std::atomic<bool> has_folder = false;
  const std::unique_ptr<Team> team = job.meeting->form_team(
      "run", {whereabouts_of(hooks, breadcrumb),
              [&](const std::string& verdict) { write_last_words(plan, verdict, breadcrumb.step, has_folder); }});
  const Exchange exchange = [&](const std::string& mine) { return team->exchange("start-up", mine); };
  Cast cast{hooks, {}, breadcrumb};
  std::optional<FolderLock> lock;  // before the session, so that it is held until the last checkpoint is written
  std::unique_ptr<Session> made;
  together(exchange, [&] {
    cast.tables = load_tables(hooks, breadcrumb);
    const Stage stage{plan.schedule,        plan.out, start.record.id, start.record.data,
                      start.record.attempt, false,    is_first};
    made = std::make_unique<Session>(plan, cast, stage, make_engine, *team);
    if (start.checkpoint) restore(*made, *start.checkpoint, start.record.reset_state);
    if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
  });
  Session& session = *made;
  require_one_kind_of_device(session);
  together(exchange, [&] {
    if (!is_first) return;
    require_room_to_save(session);
    lock.emplace(claim_folder(plan, start));
    has_folder = true;
    session.shelf.tidy(start.checkpoint ? &*start.checkpoint : nullptr);
    tell_beginning(session, start);
  });
  together(exchange, [&] { make_folder(plan.out); });

  start.checkpoint.reset();
  guard.begin_run(is_first ? plan.out / "summary.json" : fs::path());
  const int64_t first_step = session.position.step;
  Outcome outcome = run_loop(session);
  try {
    if (is_first) write_summary(session, outcome, unrehearsed);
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

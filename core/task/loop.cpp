#include "core/task/loop.hpp"

#include <algorithm>

#include "core/task/evaluation.hpp"
#include "core/task/features.hpp"
#include "core/task/saver.hpp"
#include "core/task/signals.hpp"
#include "core/task/step.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

class Loop {
 public:
  explicit Loop(Session& session)
      : session_(session),
        position_(session.position),
        votes_(session.votes),
        schedule_(session.stage.schedule),
        loader_(*session.plan.train, session.plan.settings, session.plan.format,
                {schedule_.images, schedule_.batch_size, position_.step + 1, session.workers(),
                 rows_of_rank(schedule_, session.team), sends_inputs_as_they_are(session)}) {}

  Outcome train() {
    watch_together(session_);
    look_ahead();
    session_.fire(Event::on_start);
    warn_of_little_room(session_);
    settle_votes(session_, Event::on_start);
    if (position_.epoch_end_is_due && votes_.fail.empty()) close_step();
    since_ = Clock::now();
    while (!is_over_ && votes_.fail.empty() && position_.step < schedule_.steps) {
      if (position_.step % schedule_.steps_per_epoch == 0) start_epoch();
      take_step(session_, loader_, since_);
      settle(Event::on_step);
      position_.epoch_end_is_due = schedule_.ends_epoch(position_.step);
      if (votes_.fail.empty()) close_step();
    }
    look_ahead();
    saver_.announce(true);
    return outcome();
  }

 private:
  // Metrics that are written between two steps belong to the next.
  void look_ahead() { session_.runtime.board.step = position_.step + 1; }

  void start_epoch() {
    session_.run.epoch = schedule_.epoch_of(position_.step + 1);
    position_.epoch_loss = 0;
    position_.epoch_updates = 0;
    session_.fire(Event::on_epoch_start);
  }

  void close_step() {
    session_.runtime.board.step = position_.step;
    if (position_.epoch_end_is_due) {
      end_epoch();
      settle(Event::on_epoch_end);
    }
    if (!position_.epoch_end_is_due && votes_.fail.empty()) {
      session_.run.ending = is_ending();
      session_.fire(Event::on_safe_point);
      settle(Event::on_safe_point);
    }
    if (!votes_.fail.empty()) return;
    is_over_ = is_ending();
    // A stop that was voted in on_safe_point came too late for the hook that saves at the end.
    const bool stops_unsaved = is_over_ && !session_.run.ending && wants_checkpoints(session_.plan);
    look_ahead();
    saver_.save_if(std::exchange(votes_.save, false) || !votes_.interrupt.empty() || stops_unsaved);
  }

  // A bad test image is no reason to lose the epoch.
  bool evaluate_or_save() {
    try {
      return evaluate(session_);
    } catch (const BadEvaluationData&) {
      saver_.save_if(wants_checkpoints(session_.plan));
      saver_.announce(true);
      throw;
    }
  }

  void end_epoch() {
    const Clock::time_point began = Clock::now();
    if (!evaluate_or_save()) return;
    since_ += Clock::now() - began;
    session_.fire(Event::on_epoch_end);
    position_.epoch_end_is_due = false;

    EpochRecord epoch{session_.run.epoch, position_.step, {}};
    for (const Metric& metric : session_.runtime.board.metrics) {
      if (metric.step > (epoch.epoch - 1) * schedule_.steps_per_epoch) epoch.metrics[metric.name] = metric.value;
    }
    epoch.metrics["loss"] = position_.epoch_loss / static_cast<double>(position_.epoch_updates);
    // A run that was cut short within an epoch and then made longer ends that epoch twice.
    if (!position_.history.empty() && position_.history.back().epoch == epoch.epoch) position_.history.pop_back();
    position_.history.push_back(std::move(epoch));
  }

  // A signal is a vote, so one rank's reaches all.
  void settle(Event after) {
    if (votes_.interrupt.empty()) votes_.interrupt = pending_signal();
    settle_votes(session_, after);
  }

  bool is_ending() const {
    return position_.step == schedule_.steps || !position_.stop.empty() || !votes_.interrupt.empty();
  }

  Outcome outcome() const {
    if (!votes_.fail.empty()) return {.status = Status::kFailed, .reason = votes_.fail, .is_voted = true};
    if (position_.epoch_end_is_due) return {Status::kInterrupted, votes_.interrupt};
    if (position_.step == schedule_.steps) return {Status::kFinished};
    if (!position_.stop.empty()) return {Status::kStopped, position_.stop};
    return {Status::kInterrupted, votes_.interrupt};
  }

  Session& session_;
  Position& position_;
  Votes& votes_;
  const Schedule& schedule_;
  Loader loader_;
  Clock::time_point since_;
  Saver saver_{session_};
  bool is_over_ = !position_.stop.empty();  // the checkpoint is that of a run that had stopped
};

// LibTorch puts a backtrace after its message.
std::string without_backtrace(std::string_view text) {
  return std::string(text.substr(0, text.find("\nException raised")));
}

void add_failure(Outcome& outcome, const HookFailure& failure) {
  outcome.broken.push_back(failure);
  if (std::exchange(outcome.status, Status::kFailed) != Status::kFailed) outcome.reason = failure.what();
}

// Once the team is broken, whatever this rank fails at is only a consequence.
void attempt(Session& session, Outcome& outcome, const std::function<void()>& work) {
  try {
    return work();
  } catch (const HookFailure& failure) {
    if (!session.votes.fail.empty()) outcome = {Status::kFailed, session.votes.fail};
    add_failure(outcome, failure);
  } catch (const std::exception& error) {
    outcome = {Status::kFailed, without_backtrace(error.what())};
  }
  const std::string verdict = session.team.why_broken();
  if (!verdict.empty()) outcome = {.status = Status::kFailed, .reason = verdict, .is_passed_on = true};
  session.team.give_up(outcome.reason);
}

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames = {"finished", "stopped", "interrupted", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

Outcome run_loop(Session& session) {
  Outcome outcome{Status::kFinished};
  std::optional<Loop> loop;  // it outlives a failure, since the batch is still lent to on_error
  attempt(session, outcome, [&] { outcome = loop.emplace(session).train(); });
  session.runtime.board.step = std::max<int64_t>(1, session.run.step);
  if (outcome.status == Status::kFailed) session.fire(Event::on_error, outcome.reason);
  session.fire(Event::on_end, name_of(outcome.status));
  for (const HookFailure& failure : session.runtime.dispatcher().take_late_failures()) {
    if (!outcome.is_passed_on) add_failure(outcome, failure);
  }
  session.inputs.clear();
  if (session.team.size == 1) return outcome;
  attempt(session, outcome, [&] {
    session.votes.fail = outcome.status == Status::kFailed ? outcome.reason : "";
    settle_votes(session, Event::on_end);
    if (outcome.status != Status::kFailed && !session.votes.fail.empty())
      outcome = {.status = Status::kFailed, .reason = session.votes.fail, .is_passed_on = true};
  });
  return outcome;
}

}  // namespace core

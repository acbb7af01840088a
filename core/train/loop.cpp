#include "core/train/loop.hpp"

#include "core/base/signals.hpp"

namespace core {

void Loop::start() {
  look_ahead();
  use_.callbacks.fire(Event::on_start);
}

Outcome Loop::train() {
  use_.votes.settle(Event::on_start);
  if (!has_failed() && !use_.evaluator.score_baseline()) {
    settle(Event::on_start);
    return outcome();
  }
  if (position_.is_cut_short() && !has_failed()) close_step();
  since_ = Clock::now();
  while (!is_over_ && !has_failed() && position_.step < use_.schedule.steps) {
    leave_out_steps();
    save_on_bad_data([&] { use_.batches.fetch(); });
    if (position_.step % use_.schedule.steps_per_epoch == 0) start_epoch();
    use_.step.take(since_);
    settle(Event::on_step);
    position_.epoch_end_is_due = use_.schedule.ends_epoch(position_.step);
    position_.evaluation_is_due = !use_.votes.take(Vote::kEvaluate).empty() || use_.evaluator.is_due_by_steps();
    if (!has_failed()) close_step();
  }
  look_ahead();
  use_.saver.announce(true);
  return outcome();
}

// Metrics that are written between two steps belong to the next.
void Loop::look_ahead() { use_.scalars.step = position_.step + 1; }

void Loop::leave_out_steps() {
  const auto next = use_.only_steps.upper_bound(position_.step);
  if (next == use_.only_steps.end()) return;
  use_.state.run.updates = position_.updates += *next - 1 - position_.step;
  position_.step = *next - 1;
  look_ahead();
}

void Loop::start_epoch() {
  use_.state.run.epoch = use_.schedule.epoch_of(position_.step + 1);
  position_.epoch_loss = 0;
  position_.epoch_updates = 0;
  use_.callbacks.fire(Event::on_epoch_start);
  use_.batches.begin_epoch();
}

void Loop::close_step() {
  use_.scalars.step = position_.step;
  if (position_.epoch_end_is_due) {
    end_epoch();
    settle(Event::on_epoch_end);
  } else if (position_.evaluation_is_due) {
    evaluate();
    settle(Event::on_eval);
  }
  if (!position_.is_cut_short() && !has_failed()) {
    use_.state.run.ending = is_ending();
    use_.callbacks.fire(Event::on_safe_point);
    settle(Event::on_safe_point);
  }
  if (has_failed()) return;
  is_over_ = is_ending();
  // A stop that was voted in on_safe_point came too late for the hook that saves at the end.
  const bool stops_unsaved = is_over_ && !use_.state.run.ending && use_.wants_checkpoints;
  look_ahead();
  use_.saver.save_if(use_.votes.take_save() || use_.votes.has(Vote::kInterrupt) || stops_unsaved);
}

void Loop::save_on_bad_data(const std::function<void()>& read) {
  try {
    read();
  } catch (const BadData&) {
    use_.saver.save_if(use_.wants_checkpoints && use_.saver.has_unsaved_steps());
    use_.saver.announce(true);
    throw;
  }
}

// False if a signal cut it short.
bool Loop::evaluate() {
  const Clock::time_point began = Clock::now();
  bool is_evaluated = false;
  save_on_bad_data([&] { is_evaluated = use_.evaluator.evaluate_if_due(); });
  if (!is_evaluated) return false;
  since_ += Clock::now() - began;
  position_.evaluation_is_due = false;
  return true;
}

void Loop::end_epoch() {
  if (!evaluate()) return;
  use_.callbacks.fire(Event::on_epoch_end);
  position_.epoch_end_is_due = false;

  EpochRecord epoch{use_.state.run.epoch, position_.step, {}};
  for (const Metric& metric : use_.scalars.metrics) {
    if (!metric.is_member && metric.step > (epoch.epoch - 1) * use_.schedule.steps_per_epoch)
      epoch.metrics[metric.name] = metric.value;
  }
  epoch.metrics["loss"] = position_.epoch_loss / static_cast<double>(position_.epoch_updates);
  // A run that was cut short within an epoch and then made longer ends that epoch twice.
  if (!position_.history.empty() && position_.history.back().epoch == epoch.epoch) position_.history.pop_back();
  position_.history.push_back(std::move(epoch));
}

// A signal is a vote, so one rank's reaches all.
void Loop::settle(Event after) {
  use_.votes.cast(Vote::kInterrupt, pending_signal());
  use_.votes.settle(after);
}

bool Loop::is_ending() const {
  return position_.step == use_.schedule.steps || use_.votes.has(Vote::kStop) || use_.votes.has(Vote::kInterrupt);
}

Outcome Loop::outcome() const {
  const Votes& votes = use_.votes;
  if (has_failed()) return {.status = Status::kFailed, .reason = votes.reason(Vote::kFail), .is_voted = true};
  if (position_.is_cut_short()) return {Status::kInterrupted, votes.reason(Vote::kInterrupt)};
  if (position_.step == use_.schedule.steps) return {Status::kFinished};
  if (votes.has(Vote::kStop)) return {Status::kStopped, votes.reason(Vote::kStop)};
  return {Status::kInterrupted, votes.reason(Vote::kInterrupt)};
}

}  // namespace core

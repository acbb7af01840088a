#include "core/train/ending.hpp"

namespace core {
namespace {

void add_failure(Outcome& outcome, const HookFailure& failure) {
  outcome.broken.push_back(failure);
  if (std::exchange(outcome.status, Status::kFailed) != Status::kFailed) outcome.reason = failure.what();
}

}  // namespace

void catch_failure(Outcome& outcome, const Votes& votes, World& world, const std::function<void()>& work) {
  try {
    return work();
  } catch (const HookFailure& failure) {
    if (votes.has(Vote::kFail)) outcome = {Status::kFailed, votes.reason(Vote::kFail)};
    add_failure(outcome, failure);
  } catch (const Refusal& refusal) {
    outcome = {
        .status = Status::kFailed, .reason = refusal.problems().front().text, .fix = refusal.problems().front().fix};
  } catch (const std::exception& error) {
    outcome = {Status::kFailed, cause_of(error)};
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) outcome.backtrace = error.what();
  }
  // Once another rank has failed, whatever this one fails at is only a consequence.
  const std::string verdict = world.why_broken();
  if (!verdict.empty()) outcome = {.status = Status::kFailed, .reason = verdict, .is_passed_on = true};
  world.give_up(outcome.reason);
}

void fire_last_events(Outcome& outcome, Callbacks& callbacks, Dispatcher& dispatcher) {
  if (outcome.status == Status::kFailed) callbacks.fire(Event::on_error, outcome.reason);
  callbacks.fire(Event::on_end, name_of(outcome.status));
  for (const HookFailure& failure : dispatcher.take_late_failures()) {
    if (!outcome.is_passed_on) add_failure(outcome, failure);
  }
}

void agree_on_outcome(Outcome& outcome, Votes& votes, World& world) {
  if (world.size == 1) return;
  catch_failure(outcome, votes, world, [&] {
    votes.take(Vote::kFail);
    if (outcome.status == Status::kFailed) votes.cast(Vote::kFail, outcome.reason);
    votes.settle(Event::on_end);
    if (outcome.status != Status::kFailed && votes.has(Vote::kFail))
      outcome = {.status = Status::kFailed, .reason = votes.reason(Vote::kFail), .is_passed_on = true};
  });
}

}  // namespace core

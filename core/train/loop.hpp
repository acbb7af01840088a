// The training loop: epochs, steps, and the safe points between them.
#pragma once

#include "core/train/evaluator.hpp"
#include "core/train/outcome.hpp"
#include "core/train/save_scheduler.hpp"
#include "core/train/train_step.hpp"

namespace core {

class Loop {
 public:
  struct Uses {
    const Schedule& schedule;
    const std::set<int64_t>& only_steps;
    bool wants_checkpoints;
    RunState& state;
    Scalars& scalars;
    Votes& votes;
    Callbacks& callbacks;
    Batches& batches;
    TrainStep& step;
    Evaluator& evaluator;
    SaveScheduler& saver;
  };

  explicit Loop(const Uses& uses) : use_(uses), position_(uses.state.position) {}

  // Fires on_start.
  void start();

  // From after on_start until the last checkpoint is whole. A failure other than a vote is thrown.
  Outcome train();

 private:
  void look_ahead();
  void leave_out_steps();
  void start_epoch();
  void close_step();
  void save_on_bad_data(const std::function<void()>& read);
  bool evaluate();
  void end_epoch();
  void settle(Event after);
  bool has_failed() const { return use_.votes.has(Vote::kFail); }
  bool is_ending() const;
  Outcome outcome() const;

  Uses use_;
  Position& position_;
  Clock::time_point since_;
  bool is_over_ = !position_.stop.empty();  // the checkpoint is that of a run that had stopped
};

}  // namespace core

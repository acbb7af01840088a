#include "core/train/train_step.hpp"

#include <algorithm>

namespace core {
namespace {

Knobs knob_values(const Scalars& scalars) {
  Knobs knobs;
  for (const auto& [name, knob] : scalars.knobs) knobs[name] = knob.value();
  return knobs;
}

}  // namespace

void TrainStep::take(Clock::time_point& since) {
  sslrun_run& run = use_.state.run;
  Position& position = use_.state.position;
  use_.callbacks.move_to(position.step + 1);
  votes_before_ = {position.skip, position.rewind, position.stop};
  const Backward backward = compute_gradients();
  run.loss = backward.loss;
  use_.scalars.write("loss", backward.loss);
  use_.scalars.write("loss_scale", backward.loss_scale);
  use_.callbacks.fire(Event::on_backward);
  use_.votes.settle(Event::on_backward);
  update_or_skip(backward);

  const double seconds = seconds_since(std::exchange(since, Clock::now()));
  position.step = run.step;
  position.seconds += seconds;
  run.images_per_s = static_cast<double>(run.batch_size) / seconds;
  use_.scalars.write("images_per_s", run.images_per_s);
  note_device_seconds();
  use_.callbacks.fire(Event::on_step);

  run.rewinding = use_.votes.has(Vote::kRewind);
  use_.tensors.end_step();
  use_.engine.end_step();
  reached_ = Reached::kNothing;
}

void TrainStep::note_device_seconds() {
  if (use_.engine.device() == nullptr) return;
  const DeviceSeconds found = use_.engine.device_seconds();
  Timings& timings = use_.state.timings;
  timings[Phase::kForward] = found.forward;
  timings[Phase::kLoss] = found.loss;
  timings[Phase::kBackward] = found.backward;
  timings[Phase::kUpdate] = found.update;
}

bool TrainStep::leave_failed_step() {
  Position& position = use_.state.position;
  if (reached_ == Reached::kGradients) {
    use_.engine.discard_update();
    std::tie(position.skip, position.rewind, position.stop) = std::tuple_cat(votes_before_);
  } else if (reached_ == Reached::kEnd) {
    position.step = use_.state.run.step;
    position.epoch_end_is_due = use_.schedule.ends_epoch(position.step);
  }
  return reached_ != Reached::kUpdate;
}

Backward TrainStep::compute_gradients() {
  Engine& engine = use_.engine;
  Batch& batch = use_.batches.present();
  std::vector<bool> frozen;
  const StepInput input = input_of(batch, use_.plan.settings.seed, use_.state.run.epoch, use_.schedule.batch_size);
  engine.begin_step(input);
  reached_ = Reached::kGradients;
  use_.tensors.begin_step(input);
  if (shows_pixels_) {
    use_.batches.run_python_operations(input.keys);
    use_.tensors.show_pixels(batch);
    use_.callbacks.fire(Event::on_pixels);
    use_.batches.normalize();
  }
  for (int64_t micro_batch = 0; micro_batch < use_.schedule.micro_batches; ++micro_batch) {
    use_.tensors.show_inputs(batch, micro_batch, use_.schedule.micro_batches);
    use_.callbacks.fire(Event::on_batch);
    if (micro_batch == 0) {
      frozen = use_.groups.frozen(use_.holds);
      engine.set_eval_modes(use_.holds.eval_modes());
    }
    timed(Phase::kForward, [&] { engine.forward(micro_batch, frozen); });
    use_.tensors.show_outputs();
    use_.callbacks.fire(Event::on_forward);
    use_.state.run.loss = timed(Phase::kLoss, [&] { return engine.compute_loss(knob_values(use_.scalars)); });
    use_.tensors.show_loss();
    use_.callbacks.fire(Event::on_loss);
    timed(Phase::kBackward, [&] { engine.backward(); });
  }
  // The GPU is busy with the backward pass now, which hides the copy.
  use_.batches.prefetch();
  return timed(Phase::kBackward, [&] { return engine.finish_backward(); });
}

void TrainStep::update_or_skip(const Backward& backward) {
  sslrun_run& run = use_.state.run;
  Position& position = use_.state.position;
  const std::string rewind_reason = use_.votes.take(Vote::kRewind);
  const Names reasons = {use_.votes.reason(Vote::kFail), rewind_reason, use_.votes.take(Vote::kSkip),
                         backward.overflowed ? "the fp16 gradients overflowed" : ""};
  const auto reason = std::ranges::find_if(reasons, [](const std::string& each) { return !each.empty(); });
  run.lr = use_.scalars.knobs.at("lr").value();
  use_.scalars.write("lr", run.lr);
  reached_ = Reached::kUpdate;
  if (reason == reasons.end()) {
    const std::vector<Rate> rates =
        use_.groups.rates(use_.scalars.knobs.at("lr"), use_.scalars.knobs.at("weight_decay"));
    timed(Phase::kUpdate, [&] { use_.engine.update(rates); });
    run.updates = ++position.updates;
    position.epoch_loss += backward.loss;
    ++position.epoch_updates;
    reached_ = Reached::kEnd;
    return use_.callbacks.fire(Event::on_update);
  }
  use_.engine.discard_update();
  if (!rewind_reason.empty()) use_.rewinder.rewind();
  reached_ = Reached::kEnd;
  use_.callbacks.fire(Event::on_skip, *reason);
}

}  // namespace core

#include "core/task/step.hpp"

#include <algorithm>

#include "core/task/state.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

std::vector<bool> frozen_now(const Session& session) {
  std::set<size_t> by_hooks;
  for (const Selection* selection : session.frozen) by_hooks.insert(selection->ids.begin(), selection->ids.end());
  std::vector<bool> frozen(session.rules.size());
  for (size_t i = 0; i < frozen.size(); ++i)
    frozen[i] = session.rules[i].frozen || by_hooks.contains(session.parameter_ids[i]);
  return frozen;
}

Knobs knobs_now(const Board& board) {
  Knobs knobs;
  for (const auto& [name, knob] : board.knobs) knobs[name] = knob.value();
  return knobs;
}

// A module's own weight decay stands in for the knob's base, so schedules reach it too.
std::vector<Rate> rates_now(const Session& session) {
  Knob decay = session.runtime.board.knobs.at("weight_decay");
  const double configured = decay.base;
  std::vector<Rate> rates;
  rates.reserve(session.rules.size());
  for (const Rule& rule : session.rules) {
    decay.base = rule.weight_decay.value_or(configured);
    rates.push_back({session.run.lr * rule.lr_scale, decay.value()});
  }
  return rates;
}

Backward compute_gradients(Session& session, Loader& loader) {
  Engine& engine = *session.engine;
  Timings& timings = session.timings;
  const Schedule& schedule = session.stage.schedule;
  Batch& batch = timings.measure(Phase::kData, [&]() -> Batch& { return loader.next(); });
  std::vector<bool> frozen;
  engine.begin_step(input_of(batch, session.plan.settings.seed, session.run.epoch, schedule.batch_size));
  for (int64_t part = 0; part < schedule.parts; ++part) {
    session.inputs.show(batch, part, schedule.parts);
    session.has_outputs = session.has_loss = false;
    session.fire(Event::on_batch);
    if (part == 0) frozen = frozen_now(session);
    timings.measure(Phase::kForward, [&] { engine.forward(part, frozen); });
    session.has_outputs = true;
    session.fire(Event::on_forward);
    session.run.loss =
        timings.measure(Phase::kLoss, [&] { return engine.compute_loss(knobs_now(session.runtime.board)); });
    session.has_loss = true;
    session.fire(Event::on_loss);
    timings.measure(Phase::kBackward, [&] { engine.backward(); });
  }
  // The GPU is busy with the backward pass now, which hides the copy.
  if (const Batch* next = sends_inputs_as_they_are(session) ? loader.peek() : nullptr)
    timings.measure(Phase::kData, [&] { engine.send_ahead(next->views); });
  return timings.measure(Phase::kBackward, [&] { return engine.finish_backward(); });
}

void update_or_skip(Session& session, const Backward& backward) {
  Position& position = session.position;
  const std::string rewind_reason = std::exchange(position.rewind, "");
  const Names reasons = {session.votes.fail, rewind_reason, std::exchange(position.skip, ""),
                         backward.overflowed ? "the fp16 gradients overflowed" : ""};
  const auto reason = std::ranges::find_if(reasons, [](const std::string& each) { return !each.empty(); });
  session.run.lr = session.runtime.board.knobs.at("lr").value();
  session.write_metric("lr", session.run.lr);
  if (reason == reasons.end()) {
    session.timings.measure(Phase::kUpdate, [&] { session.engine->update(rates_now(session)); });
    session.run.updates = ++position.updates;
    position.epoch_loss += backward.loss;
    ++position.epoch_updates;
    return session.fire(Event::on_update);
  }
  session.engine->discard_update();
  if (!rewind_reason.empty()) rewind(session);
  session.fire(Event::on_skip, *reason);
}

}  // namespace

bool sends_inputs_as_they_are(const Session& session) {
  if (session.engine->device() == nullptr || session.stage.is_rehearsal) return false;
  return std::ranges::none_of(session.runtime.selections(), [&](const auto& entry) {
    return entry.second.is_mutable && std::ranges::any_of(entry.second.ids, [&](size_t id) {
             return session.runtime.tensors.name(id).starts_with("inputs.");
           });
  });
}

void take_step(Session& session, Loader& loader, Clock::time_point& since) {
  session.move_to(session.position.step + 1);
  const Backward backward = compute_gradients(session, loader);
  session.run.loss = backward.loss;
  session.write_metric("loss", backward.loss);
  session.write_metric("loss_scale", backward.loss_scale);
  session.fire(Event::on_backward);
  settle_votes(session, Event::on_backward);
  update_or_skip(session, backward);

  const double seconds = seconds_since(std::exchange(since, Clock::now()));
  session.position.step = session.run.step;
  session.position.seconds += seconds;
  session.run.images_per_s = static_cast<double>(session.run.batch_size) / seconds;
  session.write_metric("images_per_s", session.run.images_per_s);
  session.fire(Event::on_step);

  session.run.rewinding = !session.position.rewind.empty();
  session.has_outputs = session.has_loss = false;
  session.inputs.clear();
  session.engine->end_step();
}

}  // namespace core

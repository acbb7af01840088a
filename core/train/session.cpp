#include "core/train/session.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/byte_sizes.hpp"
#include "core/base/memory_limit.hpp"
#include "core/hooks/link/link.hpp"
#include "core/hooks/manifest/own_parameters.hpp"
#include "core/ranks/network.hpp"
#include "core/startup/gpu_step.hpp"
#include "core/train/disk_space.hpp"
#include "core/train/ending.hpp"
#include "core/train/eval_features.hpp"
#include "core/train/loop.hpp"
#include "core/train/restore.hpp"
#include "core/train/score_changes.hpp"
#include "core/train/services/host.hpp"
#include "core/train/state_dict.hpp"
#include "core/train/summary.hpp"

namespace core {
namespace {

std::vector<HookParameter> hook_parameters(const Plan& plan, const Instances& hooks) {
  std::vector<HookParameter> parameters;
  for (const Instance& hook : hooks) {
    for (const OptionSpec& option : hook.manifest().options) {
      if (option.role != Role::kParameter) continue;
      parameters.push_back({hook.name, option.key.name, [&](int64_t features) {
                              return own_parameter_shape(hook, option, features, std::ssize(plan.train->classes()));
                            }});
    }
  }
  return parameters;
}

EngineSpec engine_spec(const Plan& plan, const Instances& hooks, const Schedule& schedule, World& world) {
  const GpuStep step = gpu_step_of(plan);
  return {.channels = plan.format.channels,
          .image_size = plan.format.size,
          .micro_batches = schedule.micro_batches,
          .threads = plan.threads,
          .world = &world,
          .hook_parameters = hook_parameters(plan, hooks),
          .data = {plan.train->size(), std::ssize(plan.train->classes()), schedule.steps_per_epoch},
          .uses_graphs = step.why_no_graphs.empty(),
          .hooks_steer_backward = !step.before_backward.empty()};
}

}  // namespace

Session::Session(const Plan& plan, const LoadedHooks& hooks, RunSetup setup, MakeEngine make_engine, World& world)
    : plan_(plan),
      setup_(std::move(setup)),
      world_(world),
      state_{describe_run(setup_, plan.config_text, world)},
      log_(world, setup_.is_rehearsal),
      store_(setup_.out / "checkpoints"),
      engine_(make_engine(plan.settings, engine_spec(plan, hooks.instances, setup_.schedule, world))),
      runtime_(state_.run, hooks.call_site, world),
      tensors_(runtime_.tensors, *engine_, world, plan),
      sampler_(plan, runtime_.tensors, world),
      holds_(plan.settings, engine_->module_names()),
      callbacks_(runtime_, state_.run, hooks.call_site, setup_.schedule),
      votes_(state_, world, runtime_, log_),
      rewinder_(runtime_),
      writer_({plan, setup_, state_, groups_, holds_, runtime_, world, store_, log_}),
      media_(plan, world.is_first()),
      live_hooks_(&runtime_.dispatcher(), [](Dispatcher* dispatcher) { dispatcher->destroy_all(); }) {
  callbacks_.move_to(0);
  for (const std::string& name : all_metrics(plan.hooks, plan.settings.metrics()))
    runtime_.scalars.metrics.push_back({name});
  for (const auto& [name, base] : plan.settings.knobs) runtime_.scalars.knobs[name] = {base};
  for (const Instance& hook : plan.hooks) {
    for (const std::string& knob : hook.named_by(Role::kKnob)) runtime_.scalars.knobs.emplace(knob, Knob{1});
  }
  runtime_.modules = engine_->module_names();
  runtime_.dispatcher().warn = [this](const std::string& text) { log_.warn(text); };
  runtime_.micro_batch_size = setup_.schedule.micro_batch_size();
  offer_services({plan, callbacks_, state_, runtime_, world, *engine_, log_, votes_, groups_, holds_, rewinder_, store_,
                  writer_, media_, [this] { return summary(); }});
  Problems problems;
  collect(problems,
          [&] { groups_.configure(plan.settings, runtime_.modules, runtime_.tensors, runtime_.scalars.knobs); });
  collect(problems, [&] { runtime_.start(hooks.instances, hooks.tables); });
  refuse_if_any(problems);
  rewinder_.allocate(hooks.instances);
}

void Session::restore(const Checkpoint& checkpoint, const Names& reset) {
  Scalars& scalars = runtime_.scalars;
  if (!setup_.is_rehearsal || !checkpoint.content.tensors.empty()) restore_tensors(runtime_.tensors, checkpoint, reset);
  restore_scalars(scalars, checkpoint.record, reset);
  restore_frozen(groups_, holds_, runtime_, checkpoint.record, reset);
  state_.position = checkpoint.record.position;
  callbacks_.move_to(state_.position.step);
  state_.run.updates = state_.position.updates;
  state_.run.rewinding = votes_.has(Vote::kRewind);
  state_.run.loss = scalars.find("loss")->value;
  state_.run.lr = scalars.find("lr")->value;
  state_.run.images_per_s = scalars.find("images_per_s")->value;
  restore_hooks(runtime_.dispatcher(), world_, checkpoint, reset);
}

void Session::require_one_kind_of_device() {
  const Names kinds = world_.all_gather("the choice of device", engine_->device() != nullptr ? "a GPU" : "the CPU");
  const auto other = std::ranges::find_if(kinds, [&](const std::string& kind) { return kind != kinds[0]; });
  if (other == kinds.end()) return;
  throw Refusal(
      Problem{fmt::format("rank 0 would train on {}, and rank {} on {}", kinds[0], other - kinds.begin(), *other),
              "give every rank a GPU, or set train.device to cpu"});
}

void Session::require_disk_space() const {
  if (plan_.wants_checkpoints()) require_room_to_save(store_, checkpoint_bytes(runtime_.tensors));
}

void Session::require_memory_for_evaluation() const {
  if (!plan_.eval_test) return;
  const int64_t images = (plan_.eval_train ? plan_.eval_train->size() : 0) + plan_.eval_test->size();
  const int64_t bytes = images * engine_->feature_size() * int64_t{sizeof(float)};
  if (can_allocate(bytes)) return;
  throw Refusal(
      Problem{fmt::format("the evaluation needs {} for {} features of each of {}, which is more memory than is left",
                          in_bytes(bytes), engine_->feature_size(), counted(images, "image")),
              "add --set eval=off, and score the run later with ssl-run eval, which keeps features on disk"});
}

void Session::try_leftover_batches() {
  for (const Dataset* data : {plan_.eval_train.get(), plan_.eval_test.get()}) {
    if (data != nullptr)
      embed_leftovers(*engine_, world_, plan_.format, {*data, data->size(), plan_.schedule.micro_batch_size(), 0});
  }
}

Names Session::doubts() const {
  Names doubts = plan_.warnings;
  std::ranges::move(engine_->doubts(), std::back_inserter(doubts));
  const Position& position = state_.position;
  if (groups_.are_all_frozen_by_config())
    doubts.emplace_back("`modules` freezes every parameter, so nothing is trained");
  if (2 * position.updates < position.step) {
    const bool is_fp16 = engine_->precision() == "fp16";
    doubts.push_back(fmt::format("the update was skipped in {} of {}, so the model is {} trained{}",
                                 position.step - position.updates, counted(position.step, "step"),
                                 position.updates == 0 ? "not" : "hardly",
                                 is_fp16 ? "; if the gradients overflowed, lower train.loss_scale" : ""));
  }
  std::ranges::move(warnings_of_changes(position.changes), std::back_inserter(doubts));
  return doubts;
}

std::string Session::summary() const {
  return summary_text(plan_, state_, *engine_, runtime_, outcome_ ? &*outcome_ : nullptr, setup_.unrehearsed, doubts());
}

Outcome Session::run() {
  const Schedule& schedule = setup_.schedule;
  Scalars& scalars = runtime_.scalars;
  Outcome outcome{Status::kFinished};
  SaveScheduler saver({setup_, state_, writer_, store_, world_, votes_, callbacks_});
  std::optional<Batches> batches;  // these two outlive a failure, since on_error may still look at the batch
  std::optional<TrainStep> step;
  catch_failure(outcome, votes_, world_, [&] {
    batches.emplace(Batches::Uses{plan_, schedule, scalars, state_, *engine_, world_, sampler_,
                                  setup_.is_rehearsal ? nullptr : &log_},
                    may_prefetch());
    step.emplace(TrainStep::Uses{plan_, schedule, groups_, holds_, *batches, state_, *engine_, scalars, tensors_,
                                 rewinder_, votes_, callbacks_});
    Evaluator evaluator({plan_, setup_, state_, *engine_, world_, scalars, tensors_, callbacks_, media_});
    Loop loop({schedule, setup_.only_steps, plan_.wants_checkpoints(), state_, scalars, votes_, callbacks_, *batches,
               *step, evaluator, saver});
    tensors_.watch_selected();
    loop.start();
    check_room_for_all_checkpoints();
    try {
      outcome = loop.train();
    } catch (const DataOutage& outage) {
      if (setup_.is_rehearsal) throw;
      saver.save_if(saver.has_unsaved_steps());
      saver.announce(true);
      outcome = {Status::kInterrupted, outage.what()};
    }
  });
  // A vote to fail says that the model is not worth a save.
  const bool may_save =
      holds_whole_state() && plan_.wants_checkpoints() && !setup_.is_rehearsal && !votes_.has(Vote::kFail);
  if (outcome.status == Status::kFailed && may_save && step) {
    const bool is_exact = outcome.broken.empty() && !outcome.is_passed_on && state_.run.step == state_.position.step;
    if (step->leave_failed_step()) saver.save_after_failure(is_exact ? "" : outcome.reason);
  }
  if (step && outcome.status != Status::kFailed) step->note_device_seconds();
  scalars.step = std::max<int64_t>(1, state_.run.step);
  Outcome& known = outcome_.emplace(std::move(outcome));
  fire_last_events(known, callbacks_, runtime_.dispatcher());
  agree_on_outcome(known, votes_, world_);
  return known;
}

// Once a rank has failed, the others cannot take part in a save.
bool Session::holds_whole_state() const {
  const auto has_state_on_each = [](const Instance& hook) {
    return hook.manifest().ranks() == Ranks::kEach && hook.manifest().state_version != 0;
  };
  if (world_.communicator() != nullptr && world_.communicator()->has_spoilt_update()) return false;
  return world_.size == 1 ||
         (setup_.keeps_files && !is_sharded(runtime_.tensors) && std::ranges::none_of(plan_.hooks, has_state_on_each));
}

bool Session::may_prefetch() const {
  if (engine_->device() == nullptr || setup_.is_rehearsal || plan_.shows_pixels()) return false;
  const auto is_input = [&](size_t id) { return runtime_.tensors.name(id).starts_with("inputs."); };
  return std::ranges::none_of(runtime_.selections(), [&](const auto& entry) {
    return entry.second.is_mutable && std::ranges::any_of(entry.second.ids, is_input);
  });
}

// Only after on_start is it known how many checkpoints are kept. A run that a hook may stop early need not save them
// all.
void Session::check_room_for_all_checkpoints() {
  if (setup_.is_rehearsal || !setup_.keeps_files) return;
  const int64_t bytes = checkpoint_bytes(runtime_.tensors);
  if (!plan_.any_hook_needs("host.stop")) require_room_for_expected(store_, bytes);
  if (const auto warning = warning_of_little_room(store_, bytes, state_.run.steps)) log_.warn(*warning);
}

}  // namespace core

#include "core/rehearsal/situations.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/base/signals.hpp"
#include "core/hooks/native/load.hpp"
#include "core/rehearsal/late_steps.hpp"
#include "core/train/state_dict.hpp"

namespace core {
namespace {

constexpr int64_t kTinyBatch = 8;
constexpr int64_t kTinySteps = 4;
constexpr const char* kForcedVote = "a vote forced by the rehearsal";
constexpr const char* kForcedError = "an error forced by the rehearsal";

Schedule tiny_schedule(const Plan& plan, int64_t ranks) {
  const int64_t micro_batches = plan.schedule.micro_batches > 1 ? 2 : 1;
  const int64_t least = ranks > 1 ? plan.least_micro_batch() : 1;
  const int64_t images = std::min(2 * std::max(kTinyBatch, least * micro_batches), plan.train->size());
  const int64_t batch =
      std::max(std::max<int64_t>(2, least) * micro_batches, images / 2 / micro_batches * micro_batches);
  return {images, batch, micro_batches, images / batch, kTinySteps};
}

void set_first_value(const TensorTable& table, std::string_view name, float value) {
  for (size_t id = 0; id < table.size(); ++id) {
    if (table.name(id) == name) *table.state(id).floats() = value;
  }
}

// Tensors of the evaluation are left out, since they are rightly absent where it is turned off.
void warn_of_empty_selections(const Runtime& runtime, Names& warnings) {
  for (const auto& [owner, selection] : runtime.selections()) {
    if (!selection.was_asked || selection.was_found || selection.ids.empty()) continue;
    const std::string& name = runtime.tensors.name(selection.ids[0]);
    const auto* family = std::ranges::find(kTensorFamilies, name.substr(0, name.find('.')), &TensorFamily::name);
    if (family == kTensorFamilies.end() || family->first_event.empty()) continue;
    warnings.push_back(fmt::format("plugins.{} was empty whenever its hook used it: {} exists only from {} to on_step",
                                   owner, name, family->first_event));
  }
}

std::vector<const sslrun_hook*> load(const Instances& instances, ChildProcess& child) {
  child.enter("the hooks being loaded");
  return load_tables(instances, child.call_site);
}

// Ranks of one machine share a folder, so that it holds each checkpoint once.
fs::path shared_folder(World& world, const fs::path& own) {
  const Names all = world.all_gather("the start of the rehearsal", own);
  return *std::ranges::find_if(all, [](const std::string& each) { return access(each.c_str(), W_OK) == 0; });
}

}  // namespace

Situations::Situations(const Plan& plan, const Instances& instances, MakeEngine make_engine, ChildProcess& child,
                       World* world)
    : plan_(plan),
      make_engine_(make_engine),
      child_(child),
      world_(world != nullptr ? *world : alone_),
      hooks_{instances, load(instances, child), child.call_site},
      folder_(shared_folder(world_, child.folder)) {}

void Situations::all(const std::set<int64_t>& late_steps) {
  const Force poison{Event::on_batch, 2,
                     [](Session& session) { set_first_value(session.runtime().tensors, "inputs.view0", NAN); }};
  const Force error{Event::on_loss, 1, [](Session&) { throw std::runtime_error(kForcedError); }};
  const Force stop{Event::on_step, 1, [](Session& session) { session.votes().cast(Vote::kStop, kForcedVote); }};
  if (!ordinary() || !skipped() || !signalled_and_resumed() || !run_one("a non-finite output", poison) ||
      !run_one("a vote to stop", stop) || (!late_steps.empty() && !only(late_steps)))
    return;
  // An error parts the ranks, so it comes last, and no rank can count on another's folder to outlast it.
  folder_ = child_.folder;
  if (run_one("an error in the middle of a step", error)) check_metrics();
}

bool Situations::ordinary() {
  return run_one("an ordinary run, with its evaluations and checkpoints",
                 {Event::on_safe_point, 1, [](Session& session) { session.votes().ask_to_save(); }});
}

bool Situations::skipped() {
  const Force overflow{Event::on_batch, 1, [](Session& session) {
                         set_first_value(session.runtime().tensors, "optimizer.loss_scale", 3e38F);
                       }};
  return (plan_.settings.train.text("precision") != "fp16" || run_one("an fp16 overflow", overflow)) &&
         run_one("a skipped update",
                 {Event::on_backward, 1, [](Session& session) { session.votes().cast(Vote::kSkip, kForcedVote); }});
}

// The first signal cuts an evaluation short, so that the resume begins with an epoch's end. The second falls between
// two steps.
bool Situations::signalled_and_resumed() {
  const auto signal = [](Session&) { std::raise(SIGTERM); };
  const auto resume = [&](std::string_view situation, const Force& force) {
    const std::vector<fs::path> saved = list_checkpoints(out_ / "checkpoints");
    if (saved.empty()) return true;  // the model diverged at once, which is for the real run to report
    const Checkpoint checkpoint = read_checkpoint(saved.front());
    return run_one(situation, force, &checkpoint);
  };
  return run_one("a stop signal", {Event::on_step, 2, signal}) &&
         resume("a resume at an epoch's end, before any step, and another stop signal", {Event::on_step, 3, signal}) &&
         resume("a resume within an epoch", {Event::on_start, -1, {}});
}

bool Situations::full_batch(int64_t micro_batches) {
  Schedule schedule = plan_.schedule;
  if (schedule.batch_size <= tiny_schedule(plan_, world_.size).batch_size) return true;
  child_.enter(kFullBatch);
  schedule.micro_batches = micro_batches;
  schedule.steps = schedule.steps_per_epoch = 3;
  const Instances none;
  const LoadedHooks no_hooks{none, {}, child_.call_site};
  const RunSetup setup{schedule, child_.folder, "rehearsal", 1, true, false, {1}};
  std::optional<Session> session;
  // The next situation meets the same problems, and those of the hooks with them.
  if (Problems later; !collect(later, [&] { session.emplace(plan_, no_hooks, setup, make_engine_, world_); }))
    return true;
  // Graphs are captured in the second step, and need some more memory.
  const int64_t last = session->engine().device() != nullptr ? 2 : 1;
  session->callbacks().before_each_event([&](Event next) {
    if (next == Event::on_step && session->state().run.step == last)
      session->votes().cast(Vote::kInterrupt, kForcedVote);
  });
  const Outcome outcome = session->run();
  if (outcome.status != Status::kFailed) return true;
  if (!outcome.is_passed_on && is_out_of_memory(outcome.reason)) {
    child_.findings.problems.push_back({outcome.reason});
    return false;
  }
  // Whatever else has gone wrong, such as a bad image, is for the real run to meet. But it has parted the ranks.
  if (world_.size > 1) child_.findings.rank_failures.push_back(fmt::format("{}; with {}", outcome.reason, kFullBatch));
  return world_.size == 1;
}

bool Situations::only(const std::set<int64_t>& steps) {
  child_.enter(kLateSteps);
  RunSetup setup = next_setup(nullptr);
  setup.schedule.steps = plan_.schedule.steps;
  setup.schedule.steps_per_epoch = plan_.schedule.steps_per_epoch;
  setup.only_steps = steps;
  Session session(plan_, hooks_, setup, make_engine_, world_);
  const sslrun_run& run = session.state().run;
  session.votes().count_hooks_only_if([] { return false; });
  set_first_value(session.runtime().tensors, "optimizer.loss_scale", 1);
  Problems knobs;
  session.callbacks().before_each_event([&](Event next) {
    if (next == Event::on_step && run.step == *steps.rbegin() && run.step < run.steps)
      session.votes().cast(Vote::kStop, kForcedVote);
    if (next == Event::on_loss && knobs.empty()) knobs = images_too_large(session.runtime().scalars, run.step);
    if (next != Event::on_loss || std::isfinite(run.loss) || session.votes().has(Vote::kFail)) return;
    // Many values outside a key's range do no harm, so only one that spoils the loss is a problem.
    std::ranges::move(knobs_out_of_range(plan_.settings, session.runtime().scalars, run.step),
                      std::back_inserter(knobs));
    session.votes().cast(Vote::kFail, kForcedVote);
  });
  const Outcome outcome = session.run();
  const size_t earlier_warnings = child_.findings.warnings.size();
  review(session, outcome, kLateSteps);
  // With steps left out, what a hook has to say of the training may not hold.
  child_.findings.warnings.resize(earlier_warnings);
  std::ranges::move(knobs, std::back_inserter(child_.findings.problems));
  return child_.findings.problems.empty() && !outcome.is_passed_on;
}

RunSetup Situations::next_setup(const Checkpoint* from) {
  if (from == nullptr) make_folder(out_ = folder_ / std::to_string(++runs_));
  RunSetup setup{tiny_schedule(plan_, world_.size), out_, "rehearsal", from != nullptr ? 2 : 1, true, keeps_files()};
  // No stock hook opens a checkpoint's tensors. And to write a dozen large ones would take minutes.
  setup.spares_large_model =
      std::ranges::all_of(hooks_.instances, [](const Instance& hook) { return hook.file.is_stock; });
  setup.tries_copy = runs_ == 1;
  return setup;
}

bool Situations::run_one(std::string_view situation, const Force& force, const Checkpoint* from) {
  child_.enter(situation);
  Session session(plan_, hooks_, next_setup(from), make_engine_, world_);
  session.require_one_kind_of_device();
  if (runs_ == 1) session.try_leftover_batches();
  // At the real loss scale, every step of so short a run might overflow.
  set_first_value(session.runtime().tensors, "optimizer.loss_scale", 1);
  // A hook that ends or holds up a healthy tiny run would keep the others from the events that follow.
  const sslrun_run& run = session.state().run;
  session.votes().count_hooks_only_if([&] { return run.step > 0 && !std::isfinite(run.loss); });
  bool is_forced = false;
  session.callbacks().before_each_event([&](Event next) {
    if (next == force.before && run.step == force.step && !std::exchange(is_forced, true)) force.action(session);
  });
  if (from != nullptr && !survives_restore(session, *from)) return false;
  const Outcome outcome = session.run();
  forget_signal();
  at_end(session);
  review(session, outcome, situation);
  return child_.findings.problems.empty() && (!outcome.is_passed_on || outcome.reason.ends_with(kForcedError));
}

void Situations::review(Session& session, Outcome outcome, std::string_view situation) {
  for (const Metric& metric : session.runtime().scalars.metrics) {
    if (metric.step > 0) written_.insert(metric.name);
  }
  reached_the_end_ |= outcome.status == Status::kFinished;
  for (Dispatcher::Hook& hook : session.runtime().dispatcher().hooks()) {
    try {
      session.runtime().dispatcher().destroy(hook);
    } catch (const HookFailure& failure) {
      outcome.broken.push_back(failure);
    }
  }

  Findings& findings = child_.findings;
  const std::string note = fmt::format("situation: {}", situation);
  if (runs_ == 1) warn_of_empty_selections(session.runtime(), findings.warnings);
  findings.warnings.insert(findings.warnings.end(), session.warnings().begin(), session.warnings().end());
  for (const HookFailure& failure : outcome.broken) {
    findings.culprits.push_back(failure.hook->name);
    findings.problems.push_back(
        {failure.what(), "correct its options, or mend " + shown(failure.hook->file.path), {note}});
  }
  if (outcome.is_passed_on) {
    if (!outcome.reason.ends_with(kForcedError))
      findings.rank_failures.push_back(fmt::format("{}; with {}", outcome.reason, situation));
    return;
  }
  const bool on_purpose = outcome.is_voted || outcome.reason == kForcedError;
  if (outcome.status == Status::kFailed && outcome.broken.empty() && !on_purpose) {
    findings.problems.push_back(
        {"the rehearsal failed: " + outcome.reason, "mend what that names; TMPDIR says where it writes", {note}});
  }
}

bool Situations::survives_restore(Session& session, const Checkpoint& checkpoint) {
  Findings& findings = child_.findings;
  if (!collect(findings.problems, [&] { session.restore(checkpoint, {}); })) {
    for (Problem& problem : findings.problems)
      problem = {problem.text, "make load_state read what save_state writes", {"situation: a resume"}};
    return false;
  }
  if (keeps_files()) session.tidy_checkpoints(&checkpoint);
  Dispatcher& dispatcher = session.runtime().dispatcher();
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const std::string& name = hook.instance->name;
    if (!checkpoint.content.blobs.contains(name) ||
        dispatcher.save_state(hook) == saved_state(checkpoint, *hook.instance, world_.rank))
      continue;
    findings.culprits.push_back(name);
    findings.problems.push_back(
        {fmt::format(
             "the state of hook '{}' does not survive save and restore: after load_state, save_state gives other bytes",
             name),
         "make load_state restore all that save_state writes, in " + shown(hook.instance->file.path),
         {"situation: a resume"}});
  }
  return findings.problems.empty();
}

void Situations::check_metrics() {
  for (const Instance& instance : hooks_.instances) {
    for (const OptionSpec& option : instance.manifest().options) {
      const bool is_family = option.role == Role::kWritesEach;
      if ((option.role != Role::kWrites && !is_family) || option.rare || !reached_the_end_) continue;
      const std::string& metric = instance.options.text(option.key.name);
      const auto is_member = [&](const std::string& name) { return name.starts_with(metric + "/"); };
      if (is_family ? std::ranges::any_of(written_, is_member) : written_.contains(metric)) continue;
      child_.findings.problems.push_back(
          {fmt::format("hook '{}' declares the metric {}, and never wrote it in the rehearsal", instance.name, metric),
           fmt::format("write it, or mark the option {} as rare if a run of {} steps need not", option.key.name,
                       kTinySteps)});
    }
  }
}

}  // namespace core

#include "core/task/situations.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/hooks/load.hpp"
#include "core/task/signals.hpp"
#include "core/task/state.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

constexpr int64_t kTinyBatch = 8;
constexpr int64_t kTinySteps = 4;
constexpr const char* kForcedVote = "a vote forced by the rehearsal";
constexpr const char* kForcedError = "an error forced by the rehearsal";

Schedule tiny_schedule(const Plan& plan, int64_t ranks) {
  const int64_t parts = plan.schedule.parts > 1 ? 2 : 1;
  const int64_t images = std::min(2 * std::max(kTinyBatch, ranks * parts), plan.train->size());
  const int64_t batch = std::max(std::max<int64_t>(2, ranks) * parts, images / 2 / parts * parts);
  return {images, batch, parts, images / batch, kTinySteps};
}

void set_loss_scale(Session& session, float scale) {
  const TensorTable& table = session.runtime.tensors;
  for (size_t id = 0; id < table.size(); ++id) {
    if (table.name(id) == "optimizer.loss_scale") *table.state(id).floats() = scale;
  }
}

// Tensors of the evaluation are left out, since they are rightly absent where it is turned off.
void warn_of_empty_selections(const Session& session, Names& warnings) {
  const std::map<std::string, const char*> firsts = {
      {"inputs", "on_batch"},    {"samples", "on_batch, or on_loss for samples.loss,"},
      {"outputs", "on_forward"}, {"activations", "on_forward"},
      {"loss", "on_loss"},       {"gradients", "on_backward, unless frozen,"}};
  for (const auto& [owner, selection] : session.runtime.selections()) {
    if (!selection.was_asked || selection.was_found || selection.ids.empty()) continue;
    const std::string& name = session.runtime.tensors.name(selection.ids[0]);
    const auto first = firsts.find(name.substr(0, name.find('.')));
    if (first == firsts.end()) continue;
    warnings.push_back(fmt::format("plugins.{} was empty whenever its hook used it: {} exists only from {} to on_step",
                                   owner, name, first->second));
  }
}

std::vector<const sslrun_hook*> load(const Instances& instances, Trial& trial) {
  trial.enter("the hooks being loaded");
  return load_tables(instances, trial.breadcrumb);
}

// Ranks of one machine share a folder, so that it holds each checkpoint once.
fs::path shared_folder(Team& team, const fs::path& own) {
  const Names all = team.exchange("the start of the rehearsal", own);
  return *std::ranges::find_if(all, [](const std::string& each) { return access(each.c_str(), W_OK) == 0; });
}

}  // namespace

Play::Play(const Plan& plan, const Instances& instances, MakeEngine make_engine, Trial& trial, Team* team)
    : plan_(plan),
      make_engine_(make_engine),
      trial_(trial),
      team_(team != nullptr ? *team : alone_),
      cast_{instances, load(instances, trial), trial.breadcrumb},
      folder_(shared_folder(team_, trial.folder)) {}

void Play::all() {
  const Force poison{Event::on_batch, 2, [](Session& session) { *session.inputs.view(0).value().floats() = NAN; }};
  const Force error{Event::on_loss, 1, [](Session&) { throw std::runtime_error(kForcedError); }};
  const Force stop{Event::on_step, 1, [](Session& session) { session.position.stop = kForcedVote; }};
  if (!ordinary() || !skipped() || !signalled_and_resumed() || !act("a non-finite output", poison) ||
      !act("a vote to stop", stop))
    return;
  // An error breaks up the team, so it comes last, and no rank can count on another's folder to outlast it.
  folder_ = trial_.folder;
  if (act("an error in the middle of a step", error)) check_metrics();
}

bool Play::ordinary() {
  return act("an ordinary run, with its evaluations and checkpoints",
             {Event::on_safe_point, 1, [](Session& session) { session.votes.save = true; }});
}

bool Play::skipped() {
  const Force overflow{Event::on_batch, 1, [](Session& session) { set_loss_scale(session, 3e38F); }};
  return (plan_.settings.train.text("precision") != "fp16" || act("an fp16 overflow", overflow)) &&
         act("a skipped update",
             {Event::on_backward, 1, [](Session& session) { session.position.skip = kForcedVote; }});
}

// The first signal cuts an evaluation short, so that the resume begins with an epoch's end. The second falls between
// two steps.
bool Play::signalled_and_resumed() {
  const auto signal = [](Session&) { std::raise(SIGTERM); };
  const auto resume = [&](std::string_view situation, const Force& force) {
    const std::vector<fs::path> saved = list_checkpoints(out_ / "checkpoints");
    if (saved.empty()) return true;  // the model diverged at once, which is for the real run to report
    const Checkpoint checkpoint = read_checkpoint(saved.front());
    return act(situation, force, &checkpoint);
  };
  return act("a stop signal", {Event::on_step, 2, signal}) &&
         resume("a resume at an epoch's end, before any step, and another stop signal", {Event::on_step, 3, signal}) &&
         resume("a resume within an epoch", {Event::on_start, -1, {}});
}

bool Play::act(std::string_view situation, const Force& force, const Checkpoint* from) {
  trial_.enter(situation);
  if (from == nullptr) make_folder(out_ = folder_ / std::to_string(++runs_));
  Session session(plan_, cast_,
                  {tiny_schedule(plan_, team_.size), out_, "rehearsal", "", from != nullptr ? 2 : 1, true,
                   folder_ == trial_.folder},
                  make_engine_, team_);
  require_one_kind_of_device(session);
  // At the real loss scale, every step of so short a run might overflow.
  set_loss_scale(session, 1);
  // A hook that ends or holds up a healthy tiny run would keep the others from the events that follow.
  session.hears_votes = [&] { return session.run.step > 0 && !std::isfinite(session.run.loss); };
  bool is_forced = false;
  session.before_event = [&](Event next) {
    if (next == force.before && session.run.step == force.step && !std::exchange(is_forced, true)) force.act(session);
  };
  if (from != nullptr && !survives_restore(session, *from)) return false;
  const Outcome outcome = run_loop(session);
  forget_signal();
  at_end(session);
  review(session, outcome, situation);
  return trial_.findings.problems.empty() && (!outcome.is_passed_on || outcome.reason.ends_with(kForcedError));
}

void Play::review(Session& session, Outcome outcome, std::string_view situation) {
  for (const Metric& metric : session.runtime.board.metrics) {
    if (metric.step > 0) written_.insert(metric.name);
  }
  reached_the_end_ |= outcome.status == Status::kFinished;
  for (Dispatcher::Hook& hook : session.runtime.dispatcher().hooks()) {
    try {
      session.runtime.dispatcher().destroy(hook);
    } catch (const HookFailure& failure) {
      outcome.broken.push_back(failure);
    }
  }

  Findings& findings = trial_.findings;
  const std::string note = fmt::format("situation: {}", situation);
  if (runs_ == 1) warn_of_empty_selections(session, findings.warnings);
  findings.warnings.insert(findings.warnings.end(), session.warnings.begin(), session.warnings.end());
  for (const HookFailure& failure : outcome.broken) {
    findings.culprits.push_back(failure.hook->name);
    findings.problems.push_back(
        {failure.what(), "correct its options, or mend " + shown(failure.hook->file.path), {note}});
  }
  if (outcome.is_passed_on) {
    if (!outcome.reason.ends_with(kForcedError))
      findings.breakups.push_back(fmt::format("{}; with {}", outcome.reason, situation));
    return;
  }
  const bool on_purpose = outcome.is_voted || outcome.reason == kForcedError;
  if (outcome.status == Status::kFailed && outcome.broken.empty() && !on_purpose) {
    findings.problems.push_back(
        {"the rehearsal failed: " + outcome.reason, "mend what that names; TMPDIR says where it writes", {note}});
  }
}

bool Play::survives_restore(Session& session, const Checkpoint& checkpoint) {
  Findings& findings = trial_.findings;
  if (!collect(findings.problems, [&] { restore(session, checkpoint, {}); })) {
    for (Problem& problem : findings.problems)
      problem = {problem.text, "make load_state read what save_state writes", {"situation: a resume"}};
    return false;
  }
  if (session.stage.keeps_files) session.shelf.tidy(&checkpoint);
  Dispatcher& dispatcher = session.runtime.dispatcher();
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const std::string& name = hook.instance->name;
    if (!checkpoint.content.blobs.contains(name) ||
        dispatcher.save_state(hook) == saved_state(checkpoint, *hook.instance, team_.rank))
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

void Play::check_metrics() {
  for (const Instance& instance : cast_.instances) {
    for (const OptionSpec& option : instance.manifest().options) {
      if (option.role != Role::kWrites || option.rare || !reached_the_end_) continue;
      const std::string& metric = instance.options.text(option.key.name);
      if (written_.contains(metric)) continue;
      trial_.findings.problems.push_back(
          {fmt::format("hook '{}' declares the metric {}, and never wrote it in the rehearsal", instance.name, metric),
           fmt::format("write it, or mark the option {} as rare if a run of {} steps need not", option.key.name,
                       kTinySteps)});
    }
  }
}

}  // namespace core

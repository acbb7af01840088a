#include "core/task/session.hpp"

#include <fmt/format.h>

#include "core/base/install_paths.hpp"
#include "core/hooks/link.hpp"
#include "core/hooks/load.hpp"
#include "core/task/services.hpp"
#include "core/task/state.hpp"

namespace core {
namespace {

// The engine's come first, so that its ids are the table's.
void list_tensors(Session& session) {
  TensorTable& table = session.runtime.tensors;
  for (const std::string& name : session.engine->tensor_names()) {
    const bool* exists = nullptr;
    if (name.starts_with("outputs.") || name.starts_with("activations.")) exists = &session.has_outputs;
    if (name == "loss" || name == "samples.loss") exists = &session.has_loss;
    Engine& engine = *session.engine;
    const size_t id = table.size();
    table.add(
        name, [&engine, id, exists] { return exists == nullptr || *exists ? engine.view(id) : std::nullopt; },
        [&session, id] { session.watched_ids.insert(id); }, engine.spread(id));
  }
  const Spread rows{session.team.size > 1 ? Spread::kRows : Spread::kWhole};
  Inputs& inputs = session.inputs;
  table.add("samples.index", [&inputs] { return inputs.indices(); }, {}, rows);
  table.add("samples.label", [&inputs] { return inputs.labels(); }, {}, rows);
  for (const char* name : {"eval.features", "eval.labels", "eval.neighbors", "eval.neighbor_labels"}) {
    table.add(name, [&lent = session.lent, name] {
      return lent.contains(name) ? std::optional(lent.at(name)) : std::nullopt;
    });
  }
  for (size_t view = 0; view < session.plan.settings.views.size(); ++view)
    table.add(fmt::format("inputs.view{}", view), [&inputs, view] { return inputs.view(view); }, {}, rows);
}

void set_rules(Session& session) {
  constexpr std::string_view kPrefix = "parameters.";
  const TensorTable& table = session.runtime.tensors;
  session.parameter_ids = table.starting_with({kPrefix});
  std::vector<Parameter> parameters;
  parameters.reserve(session.parameter_ids.size());
  for (const size_t id : session.parameter_ids) {
    parameters.push_back({table.name(id).substr(kPrefix.size()), table.state(id).shape.size()});
  }
  session.rules = make_rules(session.plan.settings, session.engine->module_names(), parameters);
}

}  // namespace

Session::Session(const Plan& run_plan, const Cast& hooks, Stage where, MakeEngine make_engine, Team& ranks)
    : plan(run_plan),
      cast(hooks),
      stage(std::move(where)),
      team(ranks),
      shelf(stage.out / "checkpoints"),
      engine(make_engine(plan.settings,
                         {plan.format.channels, plan.format.size, stage.schedule.parts, plan.threads, &team})),
      runtime(run, cast.breadcrumb, team) {
  const Schedule& schedule = stage.schedule;
  run = {.size = sizeof run,
         .rehearsal = stage.is_rehearsal,
         .ending = false,
         .rewinding = false,
         .rank = team.rank,
         .ranks = team.size,
         .attempt = stage.attempt,
         .step = 0,
         .steps = schedule.steps,
         .updates = 0,
         .epoch = 1,
         .epochs = schedule.epochs(),
         .steps_per_epoch = schedule.steps_per_epoch,
         .batch_size = schedule.batch_size,
         .loss = NAN,
         .lr = NAN,
         .images_per_s = NAN,
         .id = stage.run_id.c_str(),
         .out_dir = stage.out.c_str(),
         .config = plan.config_text.c_str(),
         .detail = ""};
  move_to(0);
  for (const std::string& name : all_metrics(plan.hooks, plan.settings.metrics()))
    runtime.board.metrics.push_back({name});
  for (const auto& [name, base] : plan.settings.knobs) runtime.board.knobs[name] = {base};
  runtime.dispatcher().warn = [this](const std::string& text) { warn(text); };
  runtime.tensors.memory.device = engine->device();
  runtime.part_size = schedule.batch_size / schedule.parts;
  list_tensors(*this);
  offer_services(*this);
  Problems problems;
  collect(problems, [&] { set_rules(*this); });
  collect(problems, [&] { runtime.start(cast.instances, cast.tables); });
  refuse_if_any(problems);
  make_room_to_remember(*this);
}

void Session::fire(Event event, std::string_view text) {
  before_event(event);
  run.detail = detail.assign(text).c_str();
  runtime.fire(event);
  run.detail = "";
}

void Session::say(const std::string& line) {
  if (team.is_first()) tell(line);
  if (team.size > 1) votes.said.push_back(line);
}

void Session::warn(const std::string& text) {
  say("warning: " + text);
  if (stage.is_rehearsal) warnings.push_back(text);
}

void Session::move_to(int64_t step) {
  run.step = step;
  run.epoch = stage.schedule.epoch_of(step);
  cast.breadcrumb.step = step;
}

MakeEngine load_engine() { return *static_cast<const MakeEngine*>(engine_symbol("sslrun_make_engine")); }

const void* engine_symbol(const char* name) {
  const fs::path library = install_root() / "lib/sslrun/engine.so";
  try {
    return load_symbol(library, name);
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("the engine {} cannot be loaded: {}", shown(library), error.what()),
                          fmt::format("put the lib folder of LibTorch {} on LD_LIBRARY_PATH, or install ssl-run again",
                                      libtorch_version())});
  }
}

}  // namespace core

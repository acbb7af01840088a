// One life of a model and its hooks: a real run in this process, or one situation of the rehearsal.
#pragma once

#include <set>

#include "core/hooks/runtime.hpp"
#include "core/store/shelf.hpp"
#include "core/task/inputs.hpp"
#include "core/task/plan.hpp"
#include "core/task/rules.hpp"
#include "core/task/timings.hpp"

namespace core {

// What the rehearsal makes smaller, or puts elsewhere.
struct Stage {
  Schedule schedule;
  fs::path out;
  std::string run_id;
  std::string data;  // the training data's identity
  int64_t attempt = 1;
  bool is_rehearsal = false;
  bool keeps_files = true;  // this rank writes the checkpoints
};

// This rank's hooks, whose libraries are loaded.
struct Cast {
  const Instances& instances;
  std::vector<const sslrun_hook*> tables;
  Breadcrumb& breadcrumb;
};

// Reasons; empty where nobody has voted. The votes that outlast a process are in Position.
struct Votes {
  std::string interrupt;
  std::string fail;
  bool save = false;
  Names labels;  // for the checkpoint that is asked for
  Names said;    // lines for the user since the votes were last settled, where there are several ranks
};

struct Session {
  // Builds the model, and creates the hooks. Refuses patterns that match nothing. Writes no file.
  Session(const Plan& run_plan, const Cast& hooks, Stage where, MakeEngine make_engine, Team& ranks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void fire(Event event, std::string_view text = "");
  bool is_in(Event event) const { return cast.breadcrumb.event == static_cast<int32_t>(event); }
  void write_metric(std::string_view name, double value) { runtime.board.write(runtime.board.find(name), value); }
  // A model on the CPU needs most of the cores itself, and one on a GPU only the loop's.
  int64_t workers() const {
    const int spare = engine->device() != nullptr ? plan.threads - 1 : plan.threads / 4;
    return plan.settings.data.integer_if_given("workers").value_or(std::clamp(spare, 1, 32));
  }

  void say(const std::string& line);
  void warn(const std::string& text);

  // Sets what hooks see of the position.
  void move_to(int64_t step);

  const Plan& plan;
  const Cast& cast;
  const Stage stage;
  Team& team;
  sslrun_run run{};
  Position position;
  Votes votes;
  Timings timings;
  Shelf shelf;
  fs::path last_snapshot;
  Names warnings;  // kept only in a rehearsal, whose output nobody sees

  std::unique_ptr<Engine> engine;
  std::vector<Rule> rules;             // one per parameter
  std::vector<size_t> parameter_ids;   // likewise
  std::set<const Selection*> frozen;   // by hooks
  std::vector<size_t> remembered_ids;  // empty unless a hook can rewind
  std::set<size_t> watched_ids;        // the engine's tensors that this rank's hooks have selected
  Inputs inputs;
  std::map<std::string, TensorView> lent;  // the evaluation's tensors, while they exist
  bool has_outputs = false;                // of this part
  bool has_loss = false;

  // The rehearsal's strings.
  std::function<void(Event)> before_event = [](Event) {};
  std::function<bool()> hears_votes = [] { return true; };

  std::string detail;
  Runtime runtime;  // last, so that the hooks are destroyed first
};

// These load LibTorch, for good.
MakeEngine load_engine();
const void* engine_symbol(const char* name);

}  // namespace core

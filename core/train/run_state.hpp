// The plain data of a run: how it is set up, and where it stands.
#pragma once

#include <set>

#include "core/ranks/world.hpp"
#include "core/startup/plan.hpp"
#include "core/store/record.hpp"
#include "core/train/timings.hpp"

namespace core {

// What the rehearsal makes smaller, or puts elsewhere, than the plan says.
struct RunSetup {
  Schedule schedule;
  fs::path out;
  std::string run_id;
  int64_t attempt = 1;
  bool is_rehearsal = false;
  bool keeps_files = true;  // this rank writes the checkpoints

  // If there are any, the run leaves out the steps between these, and saves nothing.
  std::set<int64_t> only_steps{};

  Names unrehearsed{};  // the hooks that the summary marks so

  // Where no hook opens them, a rehearsal's checkpoints and snapshots leave out a large model. With the second, the
  // first checkpoint still copies it, as a real one does, to show that there is memory for that.
  bool spares_large_model = false;
  bool tries_copy = false;
};

struct RunState {
  sslrun_run run;       // what hooks see
  Position position{};  // what checkpoints keep
  Timings timings{};
};

// Before the first step. It points into the setup and the config's text.
inline sslrun_run describe_run(const RunSetup& setup, const std::string& config, const World& world) {
  return {.size = sizeof(sslrun_run),
          .rehearsal = setup.is_rehearsal,
          .ending = false,
          .rewinding = false,
          .rank = world.rank,
          .ranks = world.size,
          .attempt = setup.attempt,
          .step = 0,
          .steps = setup.schedule.steps,
          .updates = 0,
          .epoch = 1,
          .epochs = setup.schedule.epochs(),
          .steps_per_epoch = setup.schedule.steps_per_epoch,
          .batch_size = setup.schedule.batch_size,
          .loss = NAN,
          .lr = NAN,
          .images_per_s = NAN,
          .id = setup.run_id.c_str(),
          .out_dir = setup.out.c_str(),
          .config = config.c_str(),
          .detail = ""};
}

}  // namespace core

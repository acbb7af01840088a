// Start-up as far as it goes without LibTorch and without any hook's code: the config, the link, and the surroundings.
#pragma once

#include "core/data/splits.hpp"
#include "core/hooks/manifest/instance.hpp"
#include "core/ranks/rank_info.hpp"

namespace core {

// The command line.
struct Request {
  fs::path config;
  Names plugins{};
  Names without{};
  Names sets{};
  fs::path out{};        // empty for runs/<config name>
  std::string resume{};  // auto, never, a path, or empty if the flag was not given
  Names reset_state{};
  bool overwrite = false;
  bool rehearse = true;
  bool require_signed = false;
  int ranks = 1;
  Names command{};
};

struct Schedule {
  int64_t images = 0;  // that batches are drawn from
  int64_t batch_size = 0;
  int64_t micro_batches = 1;
  int64_t steps_per_epoch = 0;
  int64_t steps = 0;

  int64_t epoch_of(int64_t step) const { return step == 0 ? 1 : ((step - 1) / steps_per_epoch) + 1; }
  int64_t epochs() const { return epoch_of(steps); }
  int64_t micro_batch_size() const { return batch_size / micro_batches; }
  bool ends_epoch(int64_t step) const { return step % steps_per_epoch == 0 || step == steps; }
};

struct Plan : Splits {
  Settings settings;
  Instances hooks;  // in the order in which they run
  Node config;      // resolved, and without secrets
  std::string config_text;
  InputFormat format;
  std::vector<int64_t> view_sizes;  // one for each of settings.views
  Schedule schedule;
  RankInfo rank_info;
  int threads = 1;  // of each rank
  fs::path out;
  Names warnings;  // doubts that do not stop the run

  // The entries of the output folder that the host and the hooks write.
  Names outputs() const;

  bool any_hook_needs(std::string_view service) const;

  // Whether some hook may ask for one.
  bool wants_checkpoints() const { return any_hook_needs("host.save"); }

  // Then the views are normalised after their Python operations and on_pixels, and not as they are made.
  bool shows_pixels() const;

  // Whether BatchNorm's batch is the whole micro-batch, and not a rank's share of it.
  bool syncs_batch_norm() const;

  // The fewest images with which every rank has one, and BatchNorm two.
  int64_t least_micro_batch() const { return std::max(2, rank_info.size * (syncs_batch_norm() ? 1 : 2)); }
};

// Refuses with every problem that it can find. One that `will_run` and has a Python part requires Python.
Plan make_plan(const Request& request, bool will_run = false);

fs::path output_folder_of(const Request& request);

}  // namespace core

// All that a checkpoint holds besides tensors and the hooks' own bytes: checkpoint.json. See
// docs/internals/checkpoint-format.md.
#pragma once

#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "core/base/metric.hpp"
#include "core/base/text.hpp"

namespace core {

constexpr int64_t kCheckpointFormat = 1;

struct EpochRecord {
  int64_t epoch;
  int64_t step;                           // its last
  std::map<std::string, double> metrics;  // the mean loss, and the newest value of all else that it wrote
};

// A score of the weights that a run began with, and its newest since.
struct ScoreChange {
  double before = NAN;
  std::string before_by_image{};  // a letter for each test image, from `a` for 0 to `y` for 1
  double after = NAN;
  double margin = NAN;  // half the width of the change's 95% confidence interval
  int64_t step = 0;     // of `after`
};

// Where the loop stands between two steps.
struct Position {
  int64_t step = 0;
  int64_t updates = 0;
  bool epoch_end_is_due = false;  // a signal cut the evaluation short
  std::string skip;               // the reasons of votes that are not yet carried out; empty if there is none
  std::string rewind;
  std::string stop;
  double epoch_loss = 0;  // summed over this epoch's updates
  int64_t epoch_updates = 0;
  double seconds = 0;  // in steps
  std::vector<EpochRecord> history;
  std::string evaluate{};          // another vote
  bool evaluation_is_due = false;  // one that is not the epoch's
  Names results{};                 // the files that hooks have named so, as they gave them
  std::string baseline_of{};       // a digest of the images and the keys that the baseline was scored with
  std::map<std::string, ScoreChange> changes{};

  // Whether a signal or a failure came before the step's evaluation was done.
  bool is_cut_short() const { return epoch_end_is_due || evaluation_is_due; }
};

struct HookRecord {
  std::string instance;
  std::string name;
  std::string version;
  std::string digest;
  int64_t state_version;  // 0 without state
};

struct CheckpointRecord {
  bool resumable = false;
  std::string run_id;
  std::string config;    // resolved, as YAML
  std::string data;      // the training data's identity
  int64_t channels = 0;  // these two of the model's input
  int64_t image_size = 0;
  std::map<std::string, int64_t> labels;  // the step that each pointed at, once this was saved
  Names frozen;                           // the selections, as INSTANCE.OPTION
  Position position;
  std::vector<HookRecord> hooks;
  std::vector<Metric> metrics;
  std::map<std::string, std::map<std::string, double>> factors;  // by knob, and then by owner
  Names data_sample{};  // by which the data is still known once a file has been mended

  // The failure after which this was saved, if that may have left hooks in the middle of their work.
  std::string failure{};

  // The modules that hooks hold: by `frozen` or `eval_mode`, and then by INSTANCE.OPTION.
  std::map<std::string, std::map<std::string, std::set<std::string>>> held{};
};

std::string encode_record(const CheckpointRecord& record);

// The format is newer than this program's.
struct NewerFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws NewerFormat, or another std::exception for text that is no record.
CheckpointRecord decode_record(std::string_view text);

}  // namespace core

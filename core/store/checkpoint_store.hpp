// A run's checkpoints/ folder: writing in the background, labels, and how many are kept. What fails throws FileError.
#pragma once

#include <future>

#include "core/store/checkpoint.hpp"

namespace core {

class CheckpointStore {
 public:
  explicit CheckpointStore(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& folder() const { return folder_; }
  fs::path path_for(int64_t step) const { return folder_ / ("step-" + std::to_string(step)); }

  // Clears away what a killed run left half done, and puts the labels as they were when `resumed` was saved.
  void tidy(const Checkpoint* resumed);

  // The step that each label but `last` points at.
  std::map<std::string, int64_t> labels() const;

  // The one before must have been collected. The labels are pointed at it once it is whole. In the background, it
  // copies the files and returns at once; otherwise it needs no memory for them, and returns when they are written.
  void write(int64_t step, const CheckpointFiles& files, Names labels, bool in_background);

  // The checkpoint that has become whole since this was last asked, if any.
  std::optional<fs::path> collect(bool wait);

  // Points a label at the newest checkpoint that was collected, if there is one.
  void hold(const std::string& label) const;

  // Deletes all but the newest `keep` and those that a label points at.
  void prune();

  int64_t keep = 0;      // all
  int64_t expected = 0;  // how many more a hook has said that it will ask for

 private:
  void link(const std::string& label, const fs::path& checkpoint) const;

  fs::path folder_;
  fs::path newest_;
  std::future<fs::path> writing_;
  std::future<void> deleting_;
};

}  // namespace core

// The images that a config names, sorted by what they are for.
#pragma once

#include "core/data/views/transform.hpp"

namespace core {

struct Splits {
  std::shared_ptr<Dataset> train;       // without those that data.holdout takes from it
  std::shared_ptr<Dataset> test;        // null without data.test and data.holdout
  std::shared_ptr<Dataset> eval_train;  // what kNN and the probes learn from; null where no score needs labels
  std::shared_ptr<Dataset> eval_test;   // what is scored: test images, or else training images; null if nothing is

  // Those that are there, each once.
  std::vector<Dataset*> all() const;
};

// Checks all that opening them can show. `train` is null after a problem that leaves nothing to go on with. `format` is
// filled in from data.train unless it has a size already.
Splits open_splits(const Settings& settings, InputFormat& format, Problems& problems, Names& warnings);

}  // namespace core

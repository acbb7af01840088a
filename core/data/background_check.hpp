// Looks for bad images beside a run, so that the user hears of one long before training reaches it.
#pragma once

#include <thread>

#include "core/data/dataset.hpp"

namespace core {

// While it lives, a thread of the lowest priority decodes each image once, and warns of the first few that are bad.
class BackgroundCheck {
 public:
  // The data sets must be loaded, and outlive it. It passes over a null one, arrays, streamed data, and the tiles
  // of integer images, whose files start-up has looked into. `channels` are those that the model gets.
  BackgroundCheck(std::vector<const Dataset*> datasets, int64_t channels);

 private:
  std::jthread thread_;
};

}  // namespace core

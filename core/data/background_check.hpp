// Looks for bad images beside a run, so that the user hears of one long before training reaches it.
#pragma once

#include <thread>

#include "core/data/dataset.hpp"

namespace core {

// While it lives, a thread of the lowest priority decodes each image once, and warns of the first few that are bad.
class BackgroundCheck {
 public:
  // The data sets must be loaded, and outlive it. It passes over a null one, and one that holds no whole encoded
  // images.
  explicit BackgroundCheck(std::vector<const Dataset*> datasets);

 private:
  std::jthread thread_;
};

}  // namespace core

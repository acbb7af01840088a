#pragma once

#include <cmath>
#include <cstdint>
#include <string>

namespace core {

// The newest value of a logged number, such as the loss.
struct Metric {
  std::string name;
  double value = NAN;
  int64_t step = 0;        // that wrote it; 0 if none has
  bool is_member = false;  // of a family, which may have hundreds
};

}  // namespace core

// What `ssl-run compare` has read of some runs.
#pragma once

#include <map>

#include "core/base/text.hpp"

namespace cli {

struct ComparedRun {
  std::string name;
  std::map<std::string, std::vector<std::pair<double, double>>> curves;  // by metric: steps and finite values
};

// A label, and then a cell for each run.
using ComparisonRows = std::vector<core::Names>;

// One page that loads nothing.
std::string comparison_page(const std::vector<ComparedRun>& runs, const ComparisonRows& scores,
                            const ComparisonRows& keys);

}  // namespace cli

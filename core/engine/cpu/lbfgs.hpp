// L-BFGS with a line search that meets the strong Wolfe conditions.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace core {

using Point = std::vector<double>;

struct LossAndGradient {
  double value;
  Point gradient;
};

// It gives nothing to abandon the search.
using Objective = std::function<std::optional<LossAndGradient>(const Point&)>;

// The point after at most `iterations` steps from `start`, or nothing if the objective abandoned the search.
std::optional<Point> minimize(const Objective& objective, Point start, int64_t iterations);

}  // namespace core

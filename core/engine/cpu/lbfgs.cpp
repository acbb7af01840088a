#include "core/engine/cpu/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

namespace core {
namespace {

// As in torch.optim.LBFGS.
constexpr size_t kHistory = 100;
constexpr int kMostTrials = 25;
constexpr double kSufficientDecrease = 1e-4;
constexpr double kCurvature = 0.9;
constexpr double kLeastChange = 1e-9;

double dot(const Point& a, const Point& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Point moved(Point from, double by, const Point& direction) {
  for (size_t i = 0; i < from.size(); ++i) from[i] += by * direction[i];
  return from;
}

// What one step taught about the curvature.
struct Secant {
  Point step;
  Point change;  // of the gradient
  double product;
};

// The gradient times the estimate of the inverse Hessian, negated.
Point descent(const std::deque<Secant>& history, Point gradient) {
  std::vector<double> shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = dot(history[i].step, gradient) / history[i].product;
    gradient = moved(std::move(gradient), -shares[i], history[i].change);
  }
  const double scale = history.empty() ? 1 : history.back().product / dot(history.back().change, history.back().change);
  Point direction = moved(Point(gradient.size()), -scale, gradient);
  for (size_t i = 0; i < history.size(); ++i) {
    const double share = shares[i] + (dot(history[i].change, direction) / history[i].product);
    direction = moved(std::move(direction), -share, history[i].step);
  }
  return direction;
}

// A point on the line of search.
struct Trial {
  double length;
  double slope;
  LossAndGradient at;
};

// Where the cubic through the two is least, kept within the bounds; their middle if it has no minimum.
double interpolate(const Trial& a, const Trial& b, double bound, double other_bound) {
  const double d1 = a.slope + b.slope - (3 * (a.at.value - b.at.value) / (a.length - b.length));
  const double d2 = std::copysign(std::sqrt((d1 * d1) - (a.slope * b.slope)), b.length - a.length);
  const double least = b.length - ((b.length - a.length) * (b.slope + d2 - d1) / (b.slope - a.slope + (2 * d2)));
  if (!std::isfinite(least)) return std::midpoint(bound, other_bound);
  return std::clamp(least, std::min(bound, other_bound), std::max(bound, other_bound));
}

// Steps grow until a minimum lies between `best` and `beyond`, and then that interval shrinks.
std::optional<Trial> search_line(const Objective& objective, const Point& from, const Point& direction,
                                 const Trial& start, double length) {
  Trial best = start;
  std::optional<Trial> beyond;
  for (int trials = 0; trials < kMostTrials; ++trials) {
    std::optional<LossAndGradient> at = objective(moved(from, length, direction));
    if (!at) return std::nullopt;
    const double slope = dot(at->gradient, direction);
    Trial trial{length, slope, std::move(*at)};
    const bool lower = trial.at.value <= start.at.value + (kSufficientDecrease * length * start.slope) &&
                       trial.at.value < best.at.value;
    if (lower && std::abs(slope) <= -kCurvature * start.slope) return trial;
    if (!lower) {
      beyond = std::move(trial);
    } else {
      if (slope * (length - best.length) >= 0) beyond = best;
      if (!beyond) length = interpolate(best, trial, 1.1 * length, 10 * length);
      best = std::move(trial);
    }
    if (!beyond) continue;
    const double margin = 0.1 * (beyond->length - best.length);
    length = interpolate(best, *beyond, best.length + margin, beyond->length - margin);
  }
  return best;
}

}  // namespace

std::optional<Point> minimize(const Objective& objective, Point start, int64_t iterations) {
  Point point = std::move(start);
  std::optional<LossAndGradient> here = objective(point);
  if (!here) return std::nullopt;
  std::deque<Secant> history;
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    const Point direction = descent(history, here->gradient);
    const double slope = dot(here->gradient, direction);
    if (!(slope < -kLeastChange)) break;
    const double length = history.empty() ? std::min(1.0, 1 / std::sqrt(-slope)) : 1;
    std::optional<Trial> found = search_line(objective, point, direction, {0, slope, *here}, length);
    if (!found) return std::nullopt;

    Secant secant{moved(Point(point.size()), found->length, direction), moved(found->at.gradient, -1, here->gradient),
                  0};
    secant.product = dot(secant.step, secant.change);
    point = moved(std::move(point), 1, secant.step);
    if (here->value - found->at.value < kLeastChange) break;
    here = std::move(found->at);
    if (secant.product > 1e-10) history.push_back(std::move(secant));
    if (history.size() > kHistory) history.pop_front();
  }
  return point;
}

}  // namespace core

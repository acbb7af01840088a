#include "core/engine/evaluation.hpp"

#include <ATen/ops/addmm.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/std_mean.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/engine/kernels/lbfgs.hpp"
#include "core/engine/tensor.hpp"

namespace core {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kMostScores = 1 << 24;  // that kNN holds at once
constexpr int64_t kProbeRows = 512;       // few enough to stay in the cache between the two products

bool is_abandoned(const Abandon& abandon) { return abandon && abandon(); }

bool can_score(const LabelledFeatures& train, const LabelledFeatures& test) {
  return !train.labels.empty() && !test.labels.empty() && is_finite(train.features) && is_finite(test.features);
}

double share_right(const std::vector<int64_t>& guesses, std::span<const int64_t> labels) {
  double right = 0;
  for (size_t i = 0; i < labels.size(); ++i) right += guesses[i] == labels[i] ? 1 : 0;
  return right / static_cast<double>(labels.size());
}

// Dividing by the largest value first keeps the squares from overflowing. A row of zeros stays one.
Tensor unit_rows(const Tensor& rows) {
  const auto norms = [](const Tensor& of, double order) {
    return at::linalg_vector_norm(of, order, 1, true).clamp_min_(std::numeric_limits<float>::min());
  };
  const Tensor scaled = rows / norms(rows, std::numeric_limits<double>::infinity());
  return scaled.div_(norms(scaled, 2));
}

// Weights are relative to the nearest one's, so that no temperature overflows them. The least label wins a tie.
int64_t vote(const float* cosines, std::span<const int64_t> rows, std::span<const int64_t> labels, double temperature) {
  std::map<int64_t, double> votes;
  for (size_t i = 0; i < rows.size(); ++i) votes[labels[rows[i]]] += std::exp((cosines[i] - cosines[0]) / temperature);
  return std::ranges::max_element(votes, {}, &std::pair<const int64_t, double>::second)->first;
}

// A point holds a row per class: its weights, and then its bias.
class Probe {
 public:
  Probe(const LabelledFeatures& train, double weight_decay)
      : classes_(train.labels.begin(), train.labels.end()), weight_decay_(weight_decay) {
    std::ranges::sort(classes_);
    classes_.erase(std::unique(classes_.begin(), classes_.end()), classes_.end());
    for (const int64_t label : train.labels) {
      targets_.push_back(std::ranges::lower_bound(classes_, label) - classes_.begin());
    }
    const Tensor features = tensor_of(train.features);
    std::tie(deviation_, mean_) = at::std_mean(features, 0, /*unbiased=*/features.size(0) > 1);
    deviation_.add_(1e-6);
    chunks_ = standardised(features).split(kProbeRows);
  }

  Point origin() const { return Point(classes_.size() * (mean_.numel() + 1)); }

  // The mean cross entropy, with the decay.
  Evaluation evaluate(const Point& point) const {
    const Tensor matrix = matrix_of(point);
    const Tensor slopes = at::zeros(matrix.sizes());
    const Tensor weight_slopes = weights(slopes);
    const Tensor bias_slopes = biases(slopes);
    const int64_t* target = targets_.data();
    double loss = 0;
    for (const Tensor& chunk : chunks_) {
      const int64_t rows = chunk.size(0);
      const Tensor errors = scores(matrix, chunk).log_softmax(0);  // [classes, rows]
      auto* error = errors.data_ptr<float>();
      for (int64_t row = 0; row < rows; ++row) loss -= error[(target[row] * rows) + row];
      errors.exp_();
      for (int64_t row = 0; row < rows; ++row) error[(target[row] * rows) + row] -= 1;
      weight_slopes.addmm_(errors, chunk);
      bias_slopes.add_(errors.sum(1, true));
      target += rows;
    }
    const auto count = static_cast<double>(targets_.size());
    const Tensor decayed = weights(matrix).to(at::kDouble);
    const Tensor gradient = slopes.to(at::kDouble).div_(count);
    weights(gradient).add_(decayed, 2 * weight_decay_);
    const double* first = gradient.data_ptr<double>();
    return {(loss / count) + (weight_decay_ * decayed.square().sum().item<double>()), {first, first + point.size()}};
  }

  std::vector<int64_t> guess(const Point& point, const Tensor& features) const {
    const Tensor matrix = matrix_of(point);
    std::vector<int64_t> guesses;
    for (const Tensor& chunk : features.split(kProbeRows)) {
      const Tensor best = scores(matrix, standardised(chunk)).argmax(0);
      for (const int64_t index : std::span(best.data_ptr<int64_t>(), best.numel())) guesses.push_back(classes_[index]);
    }
    return guesses;
  }

 private:
  static Tensor weights(const Tensor& matrix) { return matrix.slice(1, 0, -1); }
  static Tensor biases(const Tensor& matrix) { return matrix.slice(1, -1); }

  // [classes, rows]: the softmax is then vectorised over rows, however few the classes are.
  static Tensor scores(const Tensor& matrix, const Tensor& rows) {
    return at::addmm(biases(matrix), weights(matrix), rows.t());
  }

  Tensor standardised(const Tensor& features) const { return (features - mean_).div_(deviation_); }

  Tensor matrix_of(const Point& point) const {
    Tensor matrix = at::zeros({std::ssize(classes_), mean_.numel() + 1});
    std::ranges::transform(point, matrix.data_ptr<float>(), [](double value) { return static_cast<float>(value); });
    return matrix;
  }

  std::vector<int64_t> classes_;  // the labels that occur, in order
  std::vector<int64_t> targets_;  // each training image's place among them
  double weight_decay_;
  Tensor mean_;
  Tensor deviation_;
  Tensors chunks_;
};

}  // namespace

std::optional<Neighbours> score_knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                    double temperature, const Abandon& abandon) {
  if (!can_score(train, test)) return Neighbours{kNan, std::vector<int64_t>(test.labels.size() * k)};
  const Tensor bank = unit_rows(tensor_of(train.features));
  std::vector<int64_t> nearest;
  std::vector<int64_t> guesses;
  for (const Tensor& chunk : tensor_of(test.features).split(std::max<int64_t>(kMostScores / bank.size(0), 1))) {
    if (is_abandoned(abandon)) return std::nullopt;
    const auto [cosines, rows] = unit_rows(chunk).mm(bank.t()).topk(k);  // [chunk, k]
    for (int64_t at = 0; at < rows.numel(); at += k) {
      const std::span<const int64_t> found(rows.data_ptr<int64_t>() + at, k);
      nearest.insert(nearest.end(), found.begin(), found.end());
      guesses.push_back(vote(cosines.data_ptr<float>() + at, found, train.labels, temperature));
    }
  }
  return Neighbours{share_right(guesses, test.labels), std::move(nearest)};
}

std::optional<double> score_linear_probe(const LabelledFeatures& train, const LabelledFeatures& test,
                                         int64_t iterations, double weight_decay, const Abandon& abandon) {
  if (!can_score(train, test)) return kNan;
  const Probe probe(train, weight_decay);
  const Objective objective = [&](const Point& point) {
    return is_abandoned(abandon) ? std::nullopt : std::optional(probe.evaluate(point));
  };
  const std::optional<Point> best = minimize(objective, probe.origin(), iterations);
  if (!best) return std::nullopt;
  return share_right(probe.guess(*best, tensor_of(test.features)), test.labels);
}

}  // namespace core

#include "core/engine/eval/scores.hpp"

#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/engine/base/tensor.hpp"
#include "core/engine/cpu/lbfgs.hpp"
#include "core/model/encoder.hpp"

namespace core {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kMostKeptBytes = 1 << 30;  // of the probe's standardised features; the rest are made anew each time

bool is_cancelled(const ShouldCancel& should_cancel) { return should_cancel && should_cancel(); }

bool can_score(const LabelledFeatures& train, const LabelledFeatures& test) {
  return !train.labels.empty() && !test.labels.empty() && is_finite(train.features) && is_finite(test.features);
}

std::vector<double> hits_of(const std::vector<int64_t>& guesses, std::span<const int64_t> labels) {
  std::vector<double> hits(labels.size());
  for (size_t i = 0; i < labels.size(); ++i) hits[i] = guesses[i] == labels[i] ? 1 : 0;
  return hits;
}

double share_right(const std::vector<double>& hits) {
  return std::accumulate(hits.begin(), hits.end(), 0.0) / static_cast<double>(hits.size());
}

// Dividing by the largest value first keeps the squares from overflowing. A row of zeros stays one.
Tensor directions(const Tensor& rows) {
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
  Probe(const LabelledFeatures& train, double weight_decay, at::Device device)
      : classes_(train.labels.begin(), train.labels.end()),
        weight_decay_(weight_decay),
        device_(device),
        // On a CPU, few enough to stay in the cache between the two products.
        chunk_rows_(device.is_cpu() ? 512 : 32768),
        chunks_(tensor_of(train.features).split(chunk_rows_)) {
    std::ranges::sort(classes_);
    classes_.erase(std::unique(classes_.begin(), classes_.end()), classes_.end());
    std::vector<int64_t> places;
    for (const int64_t label : train.labels)
      places.push_back(std::ranges::lower_bound(classes_, label) - classes_.begin());
    images_ = static_cast<double>(places.size());
    targets_ =
        at::from_blob(places.data(), {1, std::ssize(places)}, at::kLong).clone().to(device).split(chunk_rows_, 1);
    measure();
    while (kept_.size() < std::min(chunks_.size(), kMostKeptBytes / chunks_.front().nbytes()))
      kept_.push_back(standardised(chunks_[kept_.size()]));
  }

  Point origin() const { return Point(classes_.size() * (mean_.numel() + 1)); }

  // The mean cross entropy, with the decay.
  LossAndGradient evaluate(const Point& point) const {
    const Tensor matrix = matrix_of(point);
    const Tensor slopes = matrix.new_zeros(matrix.sizes());
    const Tensor weight_slopes = weights(slopes);
    const Tensor bias_slopes = biases(slopes);
    const Tensor loss = matrix.new_zeros({}, at::kDouble);
    for (size_t i = 0; i < chunks_.size(); ++i) {
      const Tensor chunk = i < kept_.size() ? kept_[i] : standardised(chunks_[i]);
      const Tensor errors = scores(matrix, chunk).log_softmax(0);  // [classes, rows]
      const Tensor right = errors.gather(0, targets_[i]);
      loss.sub_(right.sum(at::kDouble));
      errors.exp_().scatter_(0, targets_[i], right.expm1());
      weight_slopes.addmm_(errors, chunk);
      bias_slopes.add_(errors.sum(1, true));
    }
    const Tensor decayed = weights(matrix).to(at::kCPU, at::kDouble);
    const Tensor gradient = slopes.to(at::kCPU, at::kDouble).div_(images_);
    weights(gradient).add_(decayed, 2 * weight_decay_);
    const double* first = gradient.data_ptr<double>();
    return {(loss.item<double>() / images_) + (weight_decay_ * decayed.square().sum().item<double>()),
            {first, first + point.size()}};
  }

  std::vector<int64_t> guess(const Point& point, const Tensor& features) const {
    const Tensor matrix = matrix_of(point);
    std::vector<int64_t> guesses;
    for (const Tensor& chunk : features.split(chunk_rows_)) {
      const Tensor best = scores(matrix, standardised(chunk)).argmax(0).cpu();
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

  // In doubles, and from the first row, so that neither large values nor a large mean lose anything.
  void measure() {
    const Tensor origin = chunks_.front()[0].to(device_, at::kDouble);
    const Tensor sum = origin.new_zeros(origin.sizes());
    const Tensor squares = origin.new_zeros(origin.sizes());
    for (const Tensor& chunk : chunks_) {
      const Tensor offsets = chunk.to(device_, at::kDouble).sub_(origin);
      sum.add_(offsets.sum(0));
      squares.add_(offsets.square_().sum(0));
    }
    mean_ = (origin + sum / images_).to(at::kFloat);
    const Tensor variance = (squares - sum.square() / images_).clamp_min_(0) / std::max(images_ - 1, 1.0);
    deviation_ = (variance.sqrt() + 1e-6).to(at::kFloat);
  }

  Tensor standardised(const Tensor& features) const { return (features.to(device_) - mean_).div_(deviation_); }

  Tensor matrix_of(const Point& point) const {
    const Tensor matrix = at::zeros({std::ssize(classes_), mean_.numel() + 1});
    std::ranges::transform(point, matrix.data_ptr<float>(), [](double value) { return static_cast<float>(value); });
    return matrix.to(device_);
  }

  std::vector<int64_t> classes_;  // the labels that occur, in order
  double weight_decay_;
  at::Device device_;
  int64_t chunk_rows_;
  Tensors chunks_;   // of the training features, where they lie
  Tensors kept_;     // the first of them, standardised
  Tensors targets_;  // for each chunk, [1, rows]: the places of its labels among the classes
  double images_ = 0;
  Tensor mean_;
  Tensor deviation_;
};

// The nearest so far for some test images. Both are [images, up to k], the nearest first.
struct Nearest {
  Tensor cosines;
  Tensor rows;

  void offer(const Tensor& more, int64_t first_row, int64_t k) {
    auto [best, places] = more.topk(std::min(k, more.size(1)));
    places.add_(first_row);
    if (cosines.defined()) {
      const Tensor all = at::cat({rows, places}, 1);
      std::tie(best, places) = at::cat({cosines, best}, 1).topk(std::min(k, all.size(1)));
      places = all.gather(1, places);
    }
    cosines = best;
    rows = places;
  }
};

}  // namespace

std::optional<Neighbours> score_knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                    double temperature, const ShouldCancel& should_cancel, at::Device device) {
  if (!can_score(train, test))
    return Neighbours{kNan, std::vector<int64_t>(test.labels.size() * k), std::vector(test.labels.size(), kNan)};
  const Tensors queries = tensor_of(test.features).split(kKnnQueryRows);
  std::vector<Nearest> found(queries.size());
  // The training features are the larger, so they are read only once.
  for (int64_t first = 0; first < std::ssize(train.labels); first += kKnnBankRows) {
    const Tensor bank = directions(tensor_of(train.features).slice(0, first, first + kKnnBankRows).to(device));
    for (size_t i = 0; i < queries.size(); ++i) {
      if (is_cancelled(should_cancel)) return std::nullopt;
      found[i].offer(directions(queries[i].to(device)).mm(bank.t()), first, k);
    }
  }
  std::vector<int64_t> nearest;
  std::vector<int64_t> guesses;
  for (const Nearest& some : found) {
    const Tensor cosines = some.cosines.cpu();
    const Tensor rows = some.rows.cpu();
    for (int64_t at = 0; at < rows.numel(); at += k) {
      const std::span<const int64_t> own(rows.data_ptr<int64_t>() + at, k);
      nearest.insert(nearest.end(), own.begin(), own.end());
      guesses.push_back(vote(cosines.data_ptr<float>() + at, own, train.labels, temperature));
    }
  }
  const std::vector<double> hits = hits_of(guesses, test.labels);
  return Neighbours{share_right(hits), std::move(nearest), hits};
}

std::optional<double> score_linear_probe(const LabelledFeatures& train, const LabelledFeatures& test,
                                         int64_t iterations, double weight_decay, const ShouldCancel& should_cancel,
                                         at::Device device, std::vector<double>* hits) {
  if (hits != nullptr) hits->assign(test.labels.size(), kNan);
  if (!can_score(train, test)) return kNan;
  const Probe probe(train, weight_decay, device);
  const Objective objective = [&](const Point& point) {
    return is_cancelled(should_cancel) ? std::nullopt : std::optional(probe.evaluate(point));
  };
  const std::optional<Point> best = minimize(objective, probe.origin(), iterations);
  if (!best) return std::nullopt;
  const std::vector<double> found = hits_of(probe.guess(*best, tensor_of(test.features)), test.labels);
  if (hits != nullptr) *hits = found;
  return share_right(found);
}

std::vector<float> singular_values_of(const TensorView& rows) {
  return host_floats(at::linalg_svdvals(tensor_of(rows).to(at::kDouble)));
}

std::vector<float> principal_components_of(const TensorView& rows, int64_t count) {
  const Tensor matrix = tensor_of(rows).to(at::kDouble);
  const auto [left, sizes, right] = at::linalg_svd(matrix - matrix.mean(0), /*full_matrices=*/false);
  const int64_t found = std::min(count, sizes.numel());
  const Tensor places = matrix.new_zeros({matrix.size(0), count});
  places.narrow(1, 0, found).copy_((left * sizes).narrow(1, 0, found));
  // A component's sign is arbitrary. This one keeps colours from flipping between two pictures of like features.
  return host_floats(places * (places.pow(3).sum(0).ge(0) * 2 - 1));
}

}  // namespace core

#include "core/model/scores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/data/random.hpp"

namespace core {
namespace {

using ByImage = std::optional<std::vector<double>>;

constexpr int64_t kBriefIterations = 2;
constexpr int64_t kFewLabelsIterations = 100;

std::optional<Neighbours> neighbours_in(const ScoredFeatures& features, int64_t k, double temperature) {
  return features.encoder.knn(features.train, features.test, std::min(k, std::ssize(features.train.labels)),
                              temperature, features.should_cancel);
}

// Over the k nearest, and against the most hits that there could be among them.
ByImage average_precisions(const ScoredFeatures& features, int64_t k) {
  const std::optional<Neighbours> found = neighbours_in(features, k, 1);
  if (!found || std::isnan(found->top1)) return found ? ByImage(found->hits) : std::nullopt;
  std::map<int64_t, int64_t> members;
  for (const int64_t label : features.train.labels) ++members[label];
  k = std::ssize(found->nearest) / std::ssize(features.test.labels);
  std::vector<double> precisions;
  for (auto nearest = found->nearest.begin(); const int64_t label : features.test.labels) {
    double hits = 0;
    double sum = 0;
    for (int64_t place = 1; place <= k; ++place) {
      if (features.train.labels[*nearest++] == label) sum += ++hits / static_cast<double>(place);
    }
    precisions.push_back(sum / static_cast<double>(std::clamp<int64_t>(members[label], 1, k)));
  }
  return precisions;
}

ByImage probe_hits(const ScoredFeatures& features, const LabelledFeatures& train, int64_t iterations, double decay) {
  std::vector<double> hits;
  if (!features.encoder.linear_probe(train, features.test, iterations, decay, features.should_cancel, &hits))
    return std::nullopt;
  return hits;
}

// The draws depend on the labels alone, so that every model learns from the same images.
ByImage few_label_hits(const ScoredFeatures& features, int64_t per_class, const Options& options, int64_t iterations) {
  const int64_t width = features.train.features.shape[1];
  const int64_t draws = options.integer("draws");
  std::vector<double> shares(features.test.labels.size());
  std::vector<int64_t> order(features.train.labels.size());
  std::iota(order.begin(), order.end(), 0);
  Random random{0};
  for (int64_t draw = 0; draw < draws; ++draw) {
    for (int64_t left = std::ssize(order); left > 1; --left) std::swap(order[left - 1], order[random.below(left)]);
    std::map<int64_t, int64_t> taken;
    std::vector<float> rows;
    std::vector<int64_t> labels;
    for (const int64_t row : order) {
      if (++taken[features.train.labels[row]] > per_class) continue;
      labels.push_back(features.train.labels[row]);
      const float* first = features.train.features.floats() + (row * width);
      rows.insert(rows.end(), first, first + width);
    }
    const LabelledFeatures few{TensorView::row_major(rows.data(), Element::kFloat32, {std::ssize(labels), width}),
                               labels};
    const ByImage hits = probe_hits(features, few, iterations, options.number("weight_decay"));
    if (!hits) return std::nullopt;
    for (size_t i = 0; i < shares.size(); ++i) shares[i] += (*hits)[i] / static_cast<double>(draws);
  }
  return shares;
}

ByImage rank_me(const ScoredFeatures& features) {
  if (!is_finite(features.test.features)) return std::vector<double>{NAN};
  const std::vector<float> sizes = features.encoder.singular_values(features.test.features);
  const double sum = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  double entropy = 0;
  for (const float size : sizes) {
    const double share = (sum > 0 ? size / sum : 0) + 1e-7;
    entropy -= share * std::log(share);
  }
  return std::vector{std::exp(entropy)};
}

}  // namespace

std::vector<Score> scores_for(const EvalSettings& eval, bool is_brief) {
  using Kind = Score::Kind;
  std::vector<Score> scores;
  for (const std::string& name : eval.scores()) {
    Score& score = scores.emplace_back(Score{name, Kind::kOfAll, rank_me});
    if (name == "knn/top1") {
      score = {name, Kind::kByNeighbours, [knn = eval.knn.value()](const ScoredFeatures& features) {
                 const std::optional<Neighbours> found =
                     neighbours_in(features, knn.integer("k"), knn.number("temperature"));
                 return found ? ByImage(found->hits) : std::nullopt;
               }};
    } else if (name == "retrieval/map") {
      score = {name, Kind::kByNeighbours, [k = eval.retrieval.value().integer("k")](const ScoredFeatures& features) {
                 return average_precisions(features, k);
               }};
    } else if (name == "linear/top1") {
      score = {name, Kind::kByProbe, [probe = eval.linear.value(), is_brief](const ScoredFeatures& features) {
                 return probe_hits(features, features.train, is_brief ? kBriefIterations : probe.integer("iterations"),
                                   probe.number("weight_decay"));
               }};
    } else if (name.starts_with("few_labels/")) {
      const int64_t per_class = std::stoll(name.substr(name.find('/') + 1));
      score = {name, Kind::kByProbe,
               [per_class, options = eval.few_labels.value(), is_brief](const ScoredFeatures& features) {
                 return few_label_hits(features, per_class, options,
                                       is_brief ? kBriefIterations : kFewLabelsIterations);
               }};
    }
  }
  return scores;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace core

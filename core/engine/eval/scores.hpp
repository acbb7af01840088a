// Scores for frozen features, as Encoder describes them. Labels are any integers; a test label that no training image
// has is never guessed. The features are read a few rows at a time, so they may be a mapped file larger than memory.
#pragma once

#include <c10/core/Device.h>

#include "core/model/encoder.hpp"

namespace core {

// The k nearest by cosine vote for their labels, each with the weight exp(cosine / temperature).
std::optional<Neighbours> score_knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                    double temperature, const ShouldCancel& should_cancel, c10::Device device);

// Logistic regression on standardised features. `weight_decay` times the sum of the squared weights joins its loss.
std::optional<double> score_linear_probe(const LabelledFeatures& train, const LabelledFeatures& test,
                                         int64_t iterations, double weight_decay, const ShouldCancel& should_cancel,
                                         c10::Device device, std::vector<double>* hits);

std::vector<float> singular_values_of(const TensorView& rows);
std::vector<float> principal_components_of(const TensorView& rows, int64_t count);

// Gives an Encoder, or an Engine, its scores.
template <class Interface>
class Scoring : public Interface {
 public:
  std::optional<Neighbours> knn(const LabelledFeatures& train, const LabelledFeatures& test, int64_t k,
                                double temperature, const ShouldCancel& should_cancel) override {
    return score_knn(train, test, k, temperature, should_cancel, scoring_device());
  }

  std::optional<double> linear_probe(const LabelledFeatures& train, const LabelledFeatures& test, int64_t iterations,
                                     double weight_decay, const ShouldCancel& should_cancel,
                                     std::vector<double>* hits) override {
    return score_linear_probe(train, test, iterations, weight_decay, should_cancel, scoring_device(), hits);
  }

  std::vector<float> singular_values(const TensorView& rows) override { return singular_values_of(rows); }
  std::vector<float> principal_components(const TensorView& rows, int64_t count) override {
    return principal_components_of(rows, count);
  }

 private:
  virtual c10::Device scoring_device() const = 0;
};

}  // namespace core

// The scores of frozen features that `eval` asks for, each by the image, so that two models can be compared in pairs.
#pragma once

#include "core/model/encoder.hpp"

namespace core {

struct ScoredFeatures {
  Encoder& encoder;
  LabelledFeatures train;
  LabelledFeatures test;
  ShouldCancel should_cancel;
};

struct Score {
  enum class Kind {
    kByNeighbours,  // cheap, and each test image's value needs no other test image
    kByProbe,       // trains something first, and so is taken only at the end of a run
    kOfAll,         // one value for all test images
  };

  std::string name;
  Kind kind;

  // The score is the mean of these. Nothing if it was cancelled.
  std::function<std::optional<std::vector<double>>(const ScoredFeatures&)> values;
};

// With `is_brief`, probes get only a few iterations.
std::vector<Score> scores_for(const EvalSettings& eval, bool is_brief);

double mean_of(const std::vector<double>& values);

}  // namespace core

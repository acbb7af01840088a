// The trunk's features of a data set, for the evaluations during training.
#pragma once

#include "core/task/session.hpp"

namespace core {

struct Embedded {
  std::vector<float> values;
  std::vector<int64_t> indices;  // images that were skipped have no row
  std::vector<int64_t> labels;
  int64_t width = 0;

  LabelledFeatures view() { return view({0, std::ssize(labels)}); }
  LabelledFeatures view(Share rows) {
    return {TensorView::row_major(&values[rows.first * width], Element::kFloat32, {rows.count, width}),
            std::span(labels).subspan(rows.first, rows.count)};
  }
};

// All ranks throw it together, and the model is sound.
struct BadEvaluationData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Of the first `count` images. Each rank embeds its share, and all get every row. False if a signal has come on any.
bool embed_together(Session& session, const Dataset& data, int64_t count, Embedded& out);

}  // namespace core

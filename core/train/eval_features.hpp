// The trunk's features of a data set, for the evaluations during training.
#pragma once

#include "core/model/engine.hpp"
#include "core/startup/plan.hpp"

namespace core {

struct EvalFeatures {
  std::vector<float> values;
  std::vector<int64_t> indices;  // images that were skipped have no row
  std::vector<int64_t> labels;
  int64_t width = 0;

  LabelledFeatures view() { return view({0, std::ssize(labels)}); }
  LabelledFeatures view(Share rows) {
    return {TensorView::row_major(values.data() + (rows.first * width), Element::kFloat32, {rows.count, width}),
            std::span(labels).subspan(rows.first, rows.count)};
  }
};

struct EvalPass {
  const Dataset& data;
  int64_t count;       // its first so many images
  int64_t batch_size;  // on all ranks together
  int64_t step;
};

// A collective. Each rank embeds its share, and all get every row. False if a signal has come on any.
bool embed_on_all_ranks(Engine& engine, World& world, const Plan& plan, const EvalPass& pass, EvalFeatures& out);

// A collective. Embeds a blank batch of each size that the pass would leave over, and refuses a model that fails on
// one.
void embed_leftovers(Engine& engine, const World& world, InputFormat format, const EvalPass& pass);

}  // namespace core

// Measures whether the features still tell images apart, since a collapsed model can show a fine loss.
#include <algorithm>
#include <cmath>
#include <sstream>

#include <sslrun/hook.hpp>

#include "matrix.hpp"

namespace {

constexpr int64_t kMaxRows = 512;  // the cost grows with their cube

// One row per image. Further dimensions, as an activation has, count as more features, and their order does not matter.
Matrix rows_of(const std::vector<sslrun::Tensor>& tensors) {
  if (tensors.size() != 1)
    throw sslrun::Error("expected one tensor at this event, found " + std::to_string(tensors.size()));
  const sslrun::Tensor& tensor = tensors[0];
  if (tensor.shape().size() < 2) throw sslrun::Error(std::string(tensor.name()) + " has no row per image");
  const std::span<const float> values = tensor.floats();
  const size_t width = values.size() / static_cast<size_t>(tensor.shape()[0]);
  Matrix rows(static_cast<size_t>(std::min(tensor.shape()[0], kMaxRows)));
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::span<const float> row = values.subspan(i * width, width);
    rows[i].assign(row.begin(), row.end());
  }
  return rows;
}

// The root mean square distance of the rows, at unit length, from their mean: 0 if all point one way, and at most 1.
double spread_of(const Matrix& rows) {
  const auto count = static_cast<double>(rows.size());
  std::vector<double> mean(rows[0].size());
  double mean_square = 0;
  for (const auto& row : rows) {
    const double length = std::sqrt(dot(row, row));
    if (length == 0) continue;
    mean_square += 1 / count;
    for (size_t j = 0; j < row.size(); ++j) mean[j] += row[j] / (length * count);
  }
  return std::sqrt(std::max(0.0, mean_square - dot(mean, mean)));
}

// The exponential of the entropy of the singular values: k if k of them are equal and the rest are 0.
double effective_rank_of(const Matrix& rows) {
  const std::vector<double> values = relative_singular_values(rows);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  double entropy = 0;
  for (const double value : values) entropy -= value > 0 ? value / sum * std::log(value / sum) : 0;
  return values.empty() ? 0 : std::exp(entropy);
}

struct CollapseCheck {
  sslrun::Tensors features;
  sslrun::Tensors embeddings;
  int64_t every_steps{};
  double min_spread{};
  double min_rank{};
  int64_t patience{};
  std::string action;
  sslrun::Writes spread_metric;
  sslrun::Writes rank_metric;
  sslrun::host::Gather gather;
  sslrun::host::AllFinite all_finite;
  sslrun::host::Warn warn;
  sslrun::host::Stop stop;
  sslrun::host::Fail fail;

  int64_t collapsed_checks = 0;  // in a row
  int64_t dead_head_checks = 0;  // likewise; a resume counts afresh, and so warns again

  void on_backward(const sslrun::Run& run) {
    if (run.step % every_steps != 0 && run.step != 1 && run.step != run.steps) return;
    const Matrix rows = rows_of(gather(features));
    const bool finite = all_finite(features);
    const double spread = finite ? spread_of(rows) : NAN;
    const double rank = finite ? effective_rank_of(rows) : NAN;
    spread_metric.set(spread);
    rank_metric.set(rank);
    if (!finite) return;  // that is for nan_check or rollback

    collapsed_checks = spread < min_spread || rank < min_rank ? collapsed_checks + 1 : 0;
    if (collapsed_checks == 0) check_head(run);
    if (collapsed_checks <= patience) return;
    std::ostringstream reason;
    reason << "the features have collapsed: at step " << run.step << " their spread is " << spread
           << " and their effective rank is " << rank;
    if (action == "stop") stop(reason.str());
    if (action == "fail") fail(reason.str());
    if (action == "warn" && collapsed_checks == patience + 1) warn(reason.str());
  }

  // The head can collapse while the trunk's features still differ, and then nothing more is learnt. MAE's head gives
  // patches, which are no embeddings.
  void check_head(const sslrun::Run& run) {
    const std::vector<sslrun::Tensor> own = embeddings.get();
    if (own.size() != 1 || own[0].shape().size() != 2) return;
    const double spread = spread_of(rows_of(gather(embeddings)));
    dead_head_checks = spread < min_spread ? dead_head_checks + 1 : 0;
    if (dead_head_checks != patience + 1) return;
    std::ostringstream reason;
    reason << "the head has collapsed: at step " << run.step << " the spread of " << own[0].name() << " is " << spread;
    warn(reason.str());
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(CollapseCheck, "collapse_check", "1.0.0",
            "Records the spread and effective rank of the features, and notices a collapse.",
            SSLRUN_OPTION(features, "outputs.features", "One output or activation, with a row per image."),
            SSLRUN_OPTION(every_steps, "50",
                          "Check after every so many steps, and at the first and the last.").min("1"),
            SSLRUN_OPTION(min_spread, "0.01", "A lower spread counts as collapsed.").min("0").max("1"),
            SSLRUN_OPTION(min_rank, "2", "A lower effective rank counts as collapsed.").min("0"),
            SSLRUN_OPTION(patience, "2", "How many checks in a row may find a collapse; the next one acts.").min("0"),
            SSLRUN_OPTION(action, "warn", "What to do about a collapse.").choices("warn, stop, fail"),
            SSLRUN_OPTION(spread_metric, "features/spread", "The metric for the spread."),
            SSLRUN_OPTION(rank_metric, "features/effective_rank", "The metric for the effective rank."),
            SSLRUN_OPTION(embeddings, "outputs.embeddings", "Also checked for their spread, with only a warning."),
            SSLRUN_REQUIRES(gather), SSLRUN_REQUIRES(all_finite),
            SSLRUN_REQUIRES(warn), SSLRUN_REQUIRES(stop), SSLRUN_REQUIRES(fail),
            SSLRUN_SAVED(collapsed_checks),
            SSLRUN_ON(on_backward))
// clang-format on

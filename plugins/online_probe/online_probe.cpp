// Trains a linear classifier on the features as the run goes. No gradient reaches the trunk, and the loss stays as it
// is.
#include <Eigen/Core>

#include <sslrun/hook.hpp>

namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::RowVectorXf;

// The first view's, with a row for each image. Tokens are averaged.
Matrix rows_of(const std::vector<sslrun::Tensor>& found, int64_t images) {
  const std::span<const int64_t> shape = found.size() == 1 ? found[0].shape() : std::span<const int64_t>();
  if (shape.size() < 2 || shape.size() > 3 || shape[0] < images)
    throw sslrun::Error("features must select one tensor, of [images, features] or [images, tokens, features]");
  const int64_t tokens = shape.size() == 3 ? shape[1] : 1;
  const Eigen::Map<const Matrix> all(found[0].floats().data(), images * tokens, shape.back());
  Matrix rows(images, shape.back());
  for (int64_t i = 0; i < images; ++i) rows.row(i) = all.middleRows(i * tokens, tokens).colwise().mean();
  return rows;
}

struct OnlineProbe {
  sslrun::Tensors features;
  sslrun::Tensors labels;
  sslrun::Parameter weight;
  sslrun::Parameter bias;
  sslrun::Writes loss_metric;
  sslrun::Writes top1_metric;
  sslrun::host::Gather gather;
  sslrun::host::AddLoss add_loss;

  double labelled = 0;  // these three over the step's micro-batches
  double correct = 0;
  double loss = 0;

  // Every rank works on the whole batch, so that all have the same metrics and gradient.
  void on_loss(const sslrun::Run& /*run*/) {
    const std::span<const int64_t> classes = gather(labels).at(0).ints();
    const Matrix x = rows_of(gather(features), std::ssize(classes));
    const sslrun::Tensor w = weight.one();
    const sslrun::Tensor b = bias.one();
    const int64_t count = std::ssize(b.floats());
    if (w.shape().size() != 2 || w.shape()[0] != count || w.shape()[1] != x.cols() ||
        std::ranges::max(classes) >= count)
      throw sslrun::Error("weight must be [classes, " + std::to_string(x.cols()) + "], and bias [classes]");

    Matrix errors = x * Eigen::Map<const Matrix>(w.floats().data(), count, x.cols()).transpose();
    errors.rowwise() += Eigen::Map<const Row>(b.floats().data(), count);
    for (int64_t i = 0; i < x.rows(); ++i) errors.row(i) = score(errors.row(i), classes[i]) / x.rows();
    const Matrix of_weight = errors.transpose() * x;
    const Row of_bias = errors.colwise().sum();
    add_loss(w, 0, {of_weight.data(), w.floats().size()});
    add_loss(b, 0, {of_bias.data(), b.floats().size()});
  }

  // Counts one image, and gives the gradient of its cross-entropy.
  Row score(Row logits, int64_t label) {
    if (label < 0) return Row::Zero(logits.size());
    Eigen::Index best = 0;
    logits.array() -= logits.maxCoeff(&best);
    Row gradient = logits.array().exp();
    ++labelled;
    correct += best == label ? 1 : 0;
    loss += std::log(gradient.sum()) - logits[label];
    gradient /= gradient.sum();
    gradient[label] -= 1;
    return gradient;
  }

  void on_backward(const sslrun::Run& /*run*/) {
    if (labelled == 0) return;
    loss_metric.set(loss / labelled);
    top1_metric.set(correct / labelled);
    labelled = correct = loss = 0;
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(OnlineProbe, "online_probe", "1.0.0", "Trains a linear classifier on the features during the run.",
            SSLRUN_OPTION(features, "outputs.features", "One output or activation, with a row per image."),
            SSLRUN_OPTION(labels, "samples.label", "The class of each image."),
            SSLRUN_OPTION(weight, "classes, features", "The shape of the classifier's weight."),
            SSLRUN_OPTION(bias, "classes", "The shape of its bias."),
            SSLRUN_OPTION(loss_metric, "online_probe/loss", "The metric for its cross-entropy.").rare(),
            SSLRUN_OPTION(top1_metric, "online_probe/top1", "The metric for its accuracy.").rare(),
            SSLRUN_REQUIRES(gather), SSLRUN_REQUIRES(add_loss),
            SSLRUN_ON(on_loss), SSLRUN_ON(on_backward))
// clang-format on

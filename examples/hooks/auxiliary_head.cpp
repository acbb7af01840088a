// Adds a supervised term to the loss, through a linear head that the hook owns. The host optimises the head with the
// model, all-reduces its gradient, and keeps it in checkpoints.
#include <sslrun/torch.hpp>

struct AuxiliaryHead {
  double loss_weight{};
  sslrun::Tensors features;
  sslrun::Tensors labels;
  sslrun::Parameter weight;
  sslrun::Parameter bias;
  sslrun::Writes metric;
  sslrun::host::AddLoss add_loss;

  void on_loss(const sslrun::Run& /*run*/) const {
    const auto cross_entropy = [&](const at::Tensor& x, const at::Tensor& y, const at::Tensor& w, const at::Tensor& b) {
      // The first view's rows come first. An image without a label has -1, and adds nothing.
      const at::Tensor log_chances = (x.narrow(0, 0, y.size(0)).mm(w.t()) + b).log_softmax(1);
      return -loss_weight * (log_chances.gather(1, y.clamp_min(0).unsqueeze(1)).squeeze(1) * y.ge(0)).mean();
    };
    metric.set(sslrun::add_term(add_loss, cross_entropy, features, labels, weight, bias));
  }
};

SSLRUN_HOOK(AuxiliaryHead, "auxiliary_head", "1.0.0", "Trains a classifier along with the method.",
            SSLRUN_OPTION(loss_weight, "0.5", "The term's weight in the loss.").min("0"),
            SSLRUN_OPTION(features, "outputs.features", "As [rows, features]."),
            SSLRUN_OPTION(labels, "samples.label", "The class of each image."),
            SSLRUN_OPTION(weight, "classes, features", "The shape of the head's weight."),
            SSLRUN_OPTION(bias, "classes", "The shape of its bias."),
            SSLRUN_OPTION(metric, "auxiliary/loss", "The metric for the weighted term."), SSLRUN_REQUIRES(add_loss),
            SSLRUN_ON(on_loss))

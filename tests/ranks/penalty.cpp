// A regulariser that reads tensors itself, and knows nothing of ranks or devices.
#include <sslrun/hook.hpp>

namespace {

struct Penalty {
  sslrun::Tensors weights;
  sslrun::Tensors activations;
  sslrun::MutableTensors shrunk;
  sslrun::host::AddLoss add_loss;

  void add_squares(const sslrun::Tensor& tensor, double factor) const {
    double sum = 0;
    std::vector<float> gradient;
    for (const float value : tensor.floats()) {
      sum += factor * value * value;
      gradient.push_back(static_cast<float>(2 * factor * value));
    }
    add_loss(tensor, sum, gradient);
  }

  void on_loss(const sslrun::Run& /*run*/) const {
    for (const sslrun::Tensor& tensor : weights.get()) add_squares(tensor, 0.01);
    for (const sslrun::Tensor& tensor : activations.get())
      add_squares(tensor, 1 / static_cast<double>(tensor.raw().count));
  }

  void on_update(const sslrun::Run& /*run*/) const {
    for (const sslrun::MutableTensor& tensor : shrunk.edit()) {
      for (float& value : tensor.mutable_floats()) value *= 0.9F;
    }
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Penalty, "penalty", "1.0.0", "Adds squares to the loss, and shrinks weights.",
            SSLRUN_OPTION(weights, "parameters.*", ""), SSLRUN_OPTION(activations, "activations.trunk.layer2.bn", ""),
            SSLRUN_OPTION(shrunk, "parameters.head.*", ""), SSLRUN_REQUIRES(add_loss),
            SSLRUN_ON(on_loss), SSLRUN_ON(on_update))
// clang-format on

// Works things out twice: with LibTorch, and from the plain memory. All cases share this file, as it is slow to
// compile.
#include <ATen/ops/linear.h>
#include <c10/core/GradMode.h>

#include <sslrun/torch.hpp>

namespace {

using In = const at::Tensor&;

at::Tensor half_squares(const std::vector<at::Tensor>& tensors) {
  at::Tensor sum = tensors.at(0).new_zeros({});
  for (const at::Tensor& tensor : tensors) sum = sum + tensor.square().sum() / 2;
  return sum;
}

// No tensor of the host's both takes a gradient and lies in another order, so this one and its add_loss are made here.
// The term is the sum of the first row, plus twice that of the second.
void check_memory_order() {
  float memory[] = {1, 10, 2, 20, 3, 30};
  int64_t shape[] = {2, 3};
  int64_t strides[] = {1, 2};
  const DLTensor dl{memory, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 0};
  const sslrun_tensor by_columns{sizeof by_columns, 0, "outputs.features", 6, dl, nullptr, shape, 0, nullptr, nullptr};

  static std::vector<float> gradient;
  const auto keep = [](const sslrun_handle*, const sslrun_value* arguments, size_t, sslrun_value*) -> int32_t {
    const auto* first = static_cast<const float*>(arguments[2].as.bytes.data);
    gradient.assign(first, first + (arguments[2].as.bytes.count / sizeof(float)));
    return SSLRUN_OK;
  };
  const sslrun_handle handle{sizeof handle, keep};
  const double value = sslrun::add_term(
      sslrun::host::AddLoss(&handle), [](In x) { return x[0].sum() + 2 * x[1].sum(); }, sslrun::Tensor(&by_columns));
  if (value != 126 || gradient != std::vector<float>{1, 2, 1, 2, 1, 2})
    throw sslrun::Error(c10::str("the term is ", value, ", and its gradient ", at::ArrayRef(gradient)));
}

struct WithTorch {
  std::string term;
  sslrun::Tensors features;
  sslrun::Tensors indices;
  sslrun::Tensors weight;
  sslrun::Tensors decayed;
  sslrun::Tensors images;
  sslrun::Tensors gradients;
  sslrun::Writes by_torch;
  sslrun::Writes by_hand;
  sslrun::Writes gradient_norm;
  sslrun::host::AddLoss add_loss;
  sslrun::host::Norm norm;

  // The last feature of the first row, plus the sum of the indices. Both are exact.
  void on_forward(const sslrun::Run& /*run*/) const {
    const sslrun::Tensor rows = features.one();
    by_torch.set(sslrun::to_torch(rows)[0][-1].item<double>() + sslrun::to_torch(indices.one()).sum().item<double>());
    int64_t sum = 0;
    for (const int64_t index : indices.one().ints()) sum += index;
    by_hand.set(rows.floats()[(rows.shape()[1] - 1) * rows.strides()[1]] + static_cast<double>(sum));
  }

  // The mean square of a linear layer's outputs, and a decay. The host would refuse a gradient for either of the first
  // two tensors, which the term does not depend on.
  void add_by_torch() const {
    const auto function = [](In /*view*/, In /*index*/, In x, In w, const std::vector<at::Tensor>& all) {
      return at::linear(x, w).square().mean() + half_squares(all);
    };
    sslrun::add_term(add_loss, function, images, indices, features, weight.one(), decayed.get());
  }

  void add_in_other_modes() const {
    const c10::InferenceMode no_gradients;
    c10::impl::tls_set_dispatch_key_excluded(c10::DispatchKey::AutocastCPU, false);
    add_by_torch();
    const at::Tensor x = sslrun::to_torch(features.one());
    if (c10::GradMode::is_enabled() || at::linear(x, x).scalar_type() != at::kBFloat16)
      throw sslrun::Error("the modes were not restored");
  }

  void add_by_hand() const {
    const std::span<const float> x = features.one().floats();
    const std::span<const float> w = weight.one().floats();
    const size_t width = features.one().shape()[1];
    const size_t outputs = (x.size() / width) * (w.size() / width);
    std::vector<float> x_gradient(x.size());
    std::vector<float> w_gradient(w.size());
    double mean = 0;
    for (size_t row = 0; row < x.size(); row += width) {
      for (size_t unit = 0; unit < w.size(); unit += width) {
        double y = 0;
        for (size_t i = 0; i < width; ++i) y += x[row + i] * w[unit + i];
        mean += y * y / outputs;
        for (size_t i = 0; i < width; ++i) {
          x_gradient[row + i] += 2 * y * w[unit + i] / outputs;
          w_gradient[unit + i] += 2 * y * x[row + i] / outputs;
        }
      }
    }
    add_loss(features.one(), mean, x_gradient);
    add_loss(weight.one(), 0, w_gradient);
    for (const sslrun::Tensor& tensor : decayed.get()) {
      double sum = 0;
      for (const float value : tensor.floats()) sum += value * value / 2;
      add_loss(tensor, sum, tensor.floats());
    }
  }

  at::Tensor mistake(In x, In view) const {
    if (term == "vector") return x.mean(0);
    if (term == "detached") return x.detach().mean();
    if (term == "of_another_leaf") return x.detach().requires_grad_().mean();
    if (term == "of_an_input") return view.mean();
    if (term == "misshapen") return x.mm(x).mean();
    return {};
  }

  void on_loss(const sslrun::Run& /*run*/) const {
    if (term == "none") return;
    if (term == "by_hand") return add_by_hand();
    if (term == "by_torch") return add_by_torch();
    if (term == "in_other_modes") return add_in_other_modes();
    if (term == "by_columns") return check_memory_order();
    if (term == "decay") {
      sslrun::add_term(add_loss, half_squares, decayed.get());
    } else {
      sslrun::add_term(add_loss, [this](In x, In view) { return mistake(x, view); }, features, images);
    }
  }

  void on_backward(const sslrun::Run& /*run*/) const { gradient_norm.set(norm(gradients)); }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(WithTorch, "with_torch", "1.0.0", "Reads tensors and adds terms with LibTorch.",
            SSLRUN_OPTION(term, "none", ""),
            SSLRUN_OPTION(features, "outputs.features", ""), SSLRUN_OPTION(indices, "samples.index", ""),
            SSLRUN_OPTION(weight, "parameters.head.layer1.linear.weight", ""),
            SSLRUN_OPTION(decayed, "parameters.trunk.*.conv.weight", ""),
            SSLRUN_OPTION(images, "inputs.view0", ""), SSLRUN_OPTION(gradients, "gradients.*", ""),
            SSLRUN_OPTION(by_torch, "by_torch", ""), SSLRUN_OPTION(by_hand, "by_hand", ""),
            SSLRUN_OPTION(gradient_norm, "gradient_norm", ""), SSLRUN_REQUIRES(add_loss), SSLRUN_REQUIRES(norm),
            SSLRUN_ON(on_forward), SSLRUN_ON(on_loss), SSLRUN_ON(on_backward))
// clang-format on

// Works out one number twice: with LibTorch, and from the plain memory.
#include <ATen/ops/sum.h>

#include <sslrun/torch.hpp>

struct WithTorch {
  sslrun::Tensors features;
  sslrun::Tensors indices;
  sslrun::Writes by_torch;
  sslrun::Writes by_hand;

  // The last feature of the first row, plus the sum of the indices. Both are exact.
  void on_forward(const sslrun::Run& /*run*/) const {
    const sslrun::Tensor rows = features.one();
    by_torch.set(sslrun::to_torch(rows)[0][-1].item<double>() +
                 at::sum(sslrun::to_torch(indices.one())).item<double>());
    int64_t sum = 0;
    for (const int64_t index : indices.one().ints()) sum += index;
    by_hand.set(rows.floats()[(rows.shape()[1] - 1) * rows.strides()[1]] + static_cast<double>(sum));
  }
};

// clang-format off
SSLRUN_HOOK(WithTorch, "with_torch", "1.0.0", "Reads tensors with LibTorch.",
            SSLRUN_OPTION(features, "outputs.features", ""), SSLRUN_OPTION(indices, "samples.index", ""),
            SSLRUN_OPTION(by_torch, "by_torch", ""), SSLRUN_OPTION(by_hand, "by_hand", ""),
            SSLRUN_ON(on_forward))
// clang-format on

// Magnitude pruning: after each update, the smallest of all the selected weights become zero. Their share rises along a
// cubic curve. There is no mask, so a weight that grows large enough in one update comes back.
#include <algorithm>
#include <cmath>

#include <sslrun/hook.hpp>

struct Pruning {
  double sparsity{};
  double full_at{};
  sslrun::MutableTensors weights;
  sslrun::Writes metric;
  sslrun::host::Gather gather;

  void on_update(const sslrun::Run& run) const {
    const double done = static_cast<double>(run.step) / static_cast<double>(run.steps);
    const double share = sparsity * (done < full_at ? 1 - std::pow(1 - (done / full_at), 3) : 1);
    metric.set(share);

    // A rank may hold only a shard of each weight, and all ranks need the same threshold.
    std::vector<float> sizes;
    for (const sslrun::Tensor& tensor : gather(weights)) {
      for (const float value : tensor.floats()) sizes.push_back(std::isnan(value) ? INFINITY : std::abs(value));
    }
    if (sizes.empty()) return;
    const auto first_kept = sizes.begin() + static_cast<int64_t>(share * static_cast<double>(sizes.size()));
    std::ranges::nth_element(sizes, first_kept);
    const auto is_small = [&](float value) { return std::abs(value) < *first_kept; };
    for (const sslrun::MutableTensor& tensor : weights.edit())
      std::ranges::replace_if(tensor.mutable_floats(), is_small, 0.0F);
  }
};

SSLRUN_HOOK(Pruning, "pruning", "1.0.0", "Sets the smallest weights to zero.",
            SSLRUN_OPTION(sparsity, "0.5", "The share of zeros in the end.").min("0").max("0.99"),
            SSLRUN_OPTION(full_at, "0.75", "When that is reached, as a share of the run.").min("0").max("1"),
            SSLRUN_OPTION(weights, "parameters.trunk.*conv*.weight", "The weights to prune."),
            SSLRUN_OPTION(metric, "sparsity", "The metric for the present share."), SSLRUN_REQUIRES(gather),
            SSLRUN_ON(on_update))

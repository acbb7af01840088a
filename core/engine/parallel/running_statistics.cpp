#include "core/engine/parallel/running_statistics.hpp"

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/cat.h>

namespace core {

Tensors running_statistics_of(const Registry& registry) {
  Tensors statistics;
  for (const auto& [name, buffer] : registry.buffers()) {
    const bool is_named_so = name.ends_with(".running_mean") || name.ends_with(".running_var");
    if (is_named_so && buffer.is_floating_point()) statistics.push_back(buffer.view(-1));
  }
  return statistics;
}

// In doubles, the sum of equal floats is exact. So a layer that is held in eval mode does not drift.
void average_over_ranks(const Tensors& statistics, Collectives& collectives) {
  if (statistics.empty()) return;
  const Tensor sums = at::cat(statistics).to(at::kDouble);
  collectives.all_reduce(sums);
  Shape lengths;
  for (const Tensor& each : statistics) lengths.push_back(each.numel());
  at::_foreach_copy_(statistics, sums.div_(collectives.size).to(at::kFloat).split_with_sizes(lengths));
}

}  // namespace core

#include "core/engine/parallel/gradient_sums.hpp"

#include "core/engine/cuda/tensor_list.hpp"

namespace core {
namespace {

constexpr size_t kMostHeldBytes = 8 << 20;
constexpr size_t kMostTerms = 3;

}  // namespace

void GradientSums::add(const Tensor& sum, const Tensor& gradient) {
  if (!has_gpu_kernels(sum.device())) {
    sum.add_(gradient);
    return;
  }
  if (sum.numel() == 0) return;
  const Tensor term = gradient.is_contiguous(at::MemoryFormat::ChannelsLast) ? gradient : gradient.contiguous();
  if (const auto earlier = held_.find(sum.data_ptr()); earlier != held_.end()) {
    const Tensor& first = earlier->second.front();
    if (earlier->second.size() == kMostTerms || first.scalar_type() != term.scalar_type() ||
        first.is_contiguous() != term.is_contiguous())
      flush();
  }
  held_[sum.data_ptr()].push_back(term);
  bytes_ += term.nbytes();
  if (bytes_ > kMostHeldBytes) flush();
}

void GradientSums::flush() {
  std::map<at::ScalarType, KernelList> lists;
  for (const auto& [sum, terms] : held_) {
    std::array<void*, 4> tensors = {sum};
    for (size_t i = 0; i < terms.size(); ++i) tensors.at(i + 1) = terms[i].data_ptr();
    lists[terms.front().scalar_type()].add_filter(tensors, terms.front());
  }
  for (const auto& [type, list] : lists) list.run("list_accumulate", {}, type);
  forget();
}

void GradientSums::forget() {
  held_.clear();
  bytes_ = 0;
}

}  // namespace core

#include "core/engine/cuda/tensor_list.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include <algorithm>

namespace core {
namespace {

// Calls use(arguments, chunks, the first entry's number) for each run of entries that one launch can take.
template <class Use>
void in_launches(const std::vector<ListEntry>& entries, const Use& use) {
  for (int64_t first = 0; first < std::ssize(entries); first += kLongestList) {
    ListArguments arguments{};
    arguments.size = static_cast<int>(std::min<int64_t>(kLongestList, std::ssize(entries) - first));
    int64_t chunks = 0;
    for (int i = 0; i < arguments.size; ++i) {
      arguments.entries[i] = entries[first + i];
      chunks += divide_up(arguments.entries[i].count, kListChunk);
      arguments.ends[i] = static_cast<int>(chunks);
    }
    use(arguments, chunks, first);
  }
}

bool suits_lists(const Tensors& tensors) { return !tensors.empty() && has_gpu_kernels(tensors.front().device()); }

}  // namespace

ListEntry& KernelList::add(const std::array<void*, 4>& tensors, int64_t count, const std::array<double, 4>& numbers) {
  ListEntry& entry = entries_.emplace_back();
  std::ranges::copy(tensors, entry.tensors);
  std::ranges::copy(numbers, entry.numbers);
  entry.count = count;
  return entry;
}

void KernelList::add_filter(const std::array<void*, 4>& tensors, const Tensor& filter) {
  ListEntry& entry = add(tensors, filter.numel());
  if (filter.is_contiguous()) return;
  entry.taps = static_cast<int>(filter.size(2) * filter.size(3));
  entry.inputs = static_cast<int>(filter.size(1));
}

void KernelList::run(const char* kernel, const std::array<double, 4>& numbers, at::ScalarType type) const {
  in_launches(entries_, [&](ListArguments& arguments, int64_t chunks, int64_t /*first*/) {
    std::ranges::copy(numbers, arguments.numbers);
    if (chunks > 0) launch({kernel, type, {chunks}, {kListThreads}}, arguments);
  });
}

Tensor KernelList::sums_of_squares(at::Device device) const {
  const Tensor sums = at::empty({std::ssize(entries_)}, at::dtype(at::kDouble).device(device));
  in_launches(entries_, [&](ListArguments& arguments, int64_t chunks, int64_t first) {
    const Tensor of_chunks = sums.new_empty({chunks});
    arguments.chunk_sums = of_chunks.data_ptr<double>();
    arguments.sums = sums.data_ptr<double>() + first;
    if (chunks > 0) launch({"list_squares", at::kFloat, {chunks}, {kListThreads}}, arguments);
    launch({"list_sum_chunks", at::kFloat, {arguments.size}, {kListThreads}}, arguments);
  });
  return sums;
}

void foreach_copy(const Tensors& to, const Tensors& from) {
  const auto is_words = [](const Tensor& tensor) {
    return tensor.is_non_overlapping_and_dense() && tensor.nbytes() % 4 == 0 &&
           reinterpret_cast<uintptr_t>(tensor.data_ptr()) % 4 == 0;
  };
  KernelList list;
  for (size_t i = 0; i < to.size(); ++i) {
    if (suits_lists(to) && is_words(to[i]) && is_words(from[i]) && to[i].strides() == from[i].strides()) {
      list.add({to[i].data_ptr(), from[i].data_ptr()}, static_cast<int64_t>(to[i].nbytes() / 4));
    } else {
      to[i].copy_(from[i]);
    }
  }
  list.run("list_copy");
}

void foreach_lerp(const Tensors& to, const Tensors& towards, double weight) {
  if (suits_lists(to) && weight == 1) return foreach_copy(to, towards);
  KernelList list;
  for (size_t i = 0; i < to.size(); ++i) {
    if (suits_lists(to)) {
      list.add({to[i].data_ptr(), towards[i].data_ptr()}, to[i].numel());
    } else {
      to[i].lerp_(towards[i], weight);
    }
  }
  list.run("list_lerp", {weight});
}

void foreach_divide(const Tensors& tensors, double divisor) {
  KernelList list;
  for (const Tensor& tensor : tensors) {
    if (suits_lists(tensors)) {
      list.add({tensor.data_ptr()}, tensor.numel());
    } else {
      tensor.div_(divisor);
    }
  }
  list.run("list_scale", {1 / divisor});
}

Tensor foreach_sum_of_squares(const Tensors& tensors) {
  KernelList list;
  Tensors norms;
  for (const Tensor& tensor : tensors) {
    if (suits_lists(tensors)) {
      list.add({tensor.data_ptr()}, tensor.numel());
    } else {
      norms.push_back(at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble));
    }
  }
  return norms.empty() ? list.sums_of_squares(tensors.front().device()) : at::stack(norms).square();
}

}  // namespace core

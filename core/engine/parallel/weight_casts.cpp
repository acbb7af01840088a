#include "core/engine/parallel/weight_casts.hpp"

#include "core/engine/cuda/tensor_list.hpp"

namespace core {

Tensor WeightCasts::get(Weight weight, at::ScalarType type) {
  const Tensor& stored = registry_.weights()[weight.id].tensor;
  if (type == at::kFloat || !has_gpu_kernels(stored.device())) return stored.to(type);
  Tensor& copy = copies_[weight.id];
  type_ = type;
  if (!copy.defined())
    copy =
        stored.to(type, false, true, stored.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
  return copy;
}

void WeightCasts::refresh() const {
  KernelList list;
  for (size_t id = 0; id < copies_.size(); ++id) {
    if (copies_[id].defined())
      list.add_filter({copies_[id].data_ptr(), registry_.weights()[id].tensor.data_ptr()}, copies_[id]);
  }
  list.run("list_cast", {}, type_);
}

}  // namespace core

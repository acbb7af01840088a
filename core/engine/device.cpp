#include "core/engine/device.hpp"

#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/config/flags.hpp"
#include "core/engine/base/precision.hpp"
#include "core/engine/cuda/backend.hpp"
#include "core/engine/cuda/tensor_list.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/ranks/slurm.hpp"

namespace core {
namespace {

class TorchDevice : public Device {
 public:
  TorchDevice(at::Device device, Collectives& collectives, const KnownSums& known_sums)
      : device_(device), collectives_(collectives), known_sums_(known_sums) {}

  void* stream() const override { return gpu_stream(); }

  std::shared_ptr<void> allocate(size_t bytes) const override {
    const Tensor memory = at::empty({static_cast<int64_t>(bytes)}, at::dtype(at::kByte).device(device_));
    return {std::make_shared<Tensor>(memory), memory.data_ptr()};
  }

  void copy(const TensorView& to, const TensorView& from) const override {
    if (to.device != from.device) collectives_.wait_for_queued_work(device_);
    if (to.count() > 0) tensor_of(to).copy_(tensor_of(from));
  }

  void lerp(std::span<const TensorView> to, std::span<const TensorView> towards, double weight) const override {
    KernelList list;
    for (size_t i = 0; i < to.size(); ++i) {
      const bool is_float = to[i].element == Element::kFloat32;
      if (is_float && suits_list(to[i]) && suits_list(towards[i]) && to[i].strides == towards[i].strides) {
        list.add({to[i].data, towards[i].data}, to[i].count());
      } else if (weight == 1 || !is_float) {
        copy(to[i], towards[i]);
      } else if (to[i].count() > 0) {
        tensor_of(to[i]).lerp_(tensor_of(towards[i]).to(tensor_of(to[i]).device()), weight);
      }
    }
    list.run(weight == 1 ? "list_copy" : "list_lerp", {weight});
  }

  void scale(std::span<const TensorView> tensors, double factor) const override {
    KernelList list;
    for (const TensorView& tensor : tensors) {
      if (!has_floats(tensor)) continue;
      if (suits_list(tensor)) {
        list.add({tensor.data}, tensor.count());
      } else {
        tensor_of(tensor).mul_(factor);
      }
    }
    list.run("list_scale", {factor});
  }

  std::vector<double> sums_of_squares(std::span<const TensorView> tensors) const override {
    std::vector<double> sums(tensors.size());
    std::vector<size_t> unknown;
    Tensors measured;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!has_floats(tensors[i])) continue;
      if (const auto known = known_sums_.find(tensors[i].data); known != known_sums_.end()) {
        sums[i] = known->second;
      } else {
        unknown.push_back(i);
        measured.push_back(tensor_of(tensors[i]));
      }
    }
    if (unknown.empty()) return sums;
    const Tensor found = collectives_.read(foreach_sum_of_squares(measured));
    for (size_t i = 0; i < unknown.size(); ++i) sums[unknown[i]] = found.data_ptr<double>()[i];
    return sums;
  }

  bool is_idle() const override {
    return device_.is_cpu() || c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).query();
  }

 private:
  static bool has_floats(const TensorView& tensor) { return tensor.element == Element::kFloat32 && tensor.count() > 0; }
  bool suits_list(const TensorView& tensor) const {
    return tensor.device != TensorView::kHost && has_gpu_kernels(device_);
  }

  at::Device device_;
  Collectives& collectives_;
  const KnownSums& known_sums_;
};

}  // namespace

ChosenDevice choose_device(const Options& train, int local_rank) {
  const std::string& asked = train.text("device");
  const int gpus = asked == "cpu" ? 0 : count_gpus();
  if (gpus == 0 && asked == "auto" && is_built_with_cuda() && local_rank == 0)
    tell(
        "warning: CUDA finds no GPU, or a driver that is too old, so this runs on the CPU; train.device: cuda would "
        "refuse");
  if (gpus == 0 && asked != "cuda") return {at::kCPU, fastest_cpu_precision()};
  const std::string subject = train["device"].origin.prefix() + "train.device is " + asked;
  const int index = gpu_of_rank(local_rank, gpus);
  if (index >= gpus) {
    throw Refusal(
        Problem{subject + ", and this machine shows " + counted(gpus, "GPU") + ", expected at least " +
                    std::to_string(index + 1) + ": one for each rank",
                "start fewer ranks, look at CUDA_VISIBLE_DEVICES and the driver, or set train.device to cpu"});
  }
  const bool is_fast = take_gpu(index, !is_set_to(train, "fused_kernels", false));
  accelerator().takes_untried_paths = is_set_to(train, "fused_kernels", true);
  return {{at::kCUDA, static_cast<at::DeviceIndex>(index)}, is_fast ? "bf16" : "fp32"};
}

std::string training_precision(const Options& train, const ChosenDevice& chosen) {
  std::string precision = chosen_precision(train, chosen.fastest_precision);
  if (precision != "int16" || (chosen.device.is_cpu() && has_tiles<float>(this_cpu().isa))) return precision;
  throw Refusal(Problem{train["precision"].origin.prefix() + "train.precision is int16, and this run is on " +
                            (chosen.device.is_cpu() ? "a CPU without AVX2" : "a GPU") + ", expected a CPU with AVX2",
                        "set train.precision to auto"});
}

std::unique_ptr<Device> make_device(at::Device device, Collectives& collectives, const KnownSums& known_sums) {
  return std::make_unique<TorchDevice>(device, collectives, known_sums);
}

}  // namespace core

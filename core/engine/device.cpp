#include "core/engine/device.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include "core/engine/base/precision.hpp"
#include "core/engine/cuda/backend.hpp"
#include "core/ranks/slurm.hpp"

namespace core {
namespace {

class TorchDevice : public Device {
 public:
  TorchDevice(at::Device device, Collectives& collectives) : device_(device), collectives_(collectives) {}

  void* stream() const override { return gpu_stream(); }

  std::shared_ptr<void> allocate(size_t bytes) const override {
    const Tensor memory = at::empty({static_cast<int64_t>(bytes)}, at::dtype(at::kByte).device(device_));
    return {std::make_shared<Tensor>(memory), memory.data_ptr()};
  }

  void copy(const TensorView& to, const TensorView& from) const override {
    if (to.count() > 0) tensor_of(to).copy_(tensor_of(from));
  }

  void lerp(const TensorView& to, const TensorView& towards, double weight) const override {
    if (weight == 1 || to.element != Element::kFloat32) return copy(to, towards);
    if (to.count() > 0) tensor_of(to).lerp_(tensor_of(towards), weight);
  }

  void scale(const TensorView& tensor, double factor) const override {
    if (has_floats(tensor)) tensor_of(tensor).mul_(factor);
  }

  std::vector<double> sums_of_squares(std::span<const TensorView> tensors) const override {
    Tensors norms;
    for (const TensorView& tensor : tensors) {
      if (has_floats(tensor))
        norms.push_back(at::linalg_vector_norm(tensor_of(tensor), 2, std::nullopt, false, at::kDouble));
    }
    std::vector<double> sums(tensors.size());
    if (norms.empty()) return sums;
    const Tensor squares = collectives_.read(at::stack(norms).square());
    const double* next = squares.data_ptr<double>();
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = has_floats(tensors[i]) ? *next++ : 0;
    return sums;
  }

 private:
  static bool has_floats(const TensorView& tensor) { return tensor.element == Element::kFloat32 && tensor.count() > 0; }

  at::Device device_;
  Collectives& collectives_;
};

}  // namespace

ChosenDevice choose_device(const Options& train, int local_rank) {
  const std::string& asked = train.text("device");
  const int gpus = asked == "cpu" ? 0 : count_gpus();
  if (gpus == 0 && asked == "auto" && is_built_with_cuda() && local_rank == 0)
    tell(
        "warning: CUDA finds no GPU, or a driver that is too old, so this runs on the CPU; train.device: cuda would "
        "refuse");
  if (gpus == 0 && asked != "cuda") return {at::kCPU, has_fast_bf16()};
  const std::string subject = train["device"].origin.prefix() + "train.device is " + asked;
  const int index = gpu_of_rank(local_rank, gpus);
  if (index >= gpus) {
    throw Refusal(
        Problem{subject + ", and this machine shows " + counted(gpus, "GPU") + ", expected at least " +
                    std::to_string(index + 1) + ": one for each rank",
                "start fewer ranks, look at CUDA_VISIBLE_DEVICES and the driver, or set train.device to cpu"});
  }
  return {{at::kCUDA, static_cast<at::DeviceIndex>(index)}, take_gpu(index)};
}

std::unique_ptr<Device> make_device(at::Device device, Collectives& collectives) {
  return std::make_unique<TorchDevice>(device, collectives);
}

}  // namespace core

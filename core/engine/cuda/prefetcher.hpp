// Brings a batch's views from the loader's memory to the run's device. A GPU reads them from where they are, on a
// stream of their own, and so beside the model's work. On the CPU nothing is copied.
#pragma once

#include <c10/core/Event.h>

#include "core/engine/base/tensor.hpp"
#include "core/model/engine.hpp"

namespace core {

class DevicePrefetcher {
 public:
  explicit DevicePrefetcher(at::Device device) : device_(device) {}

  // With no views, it also lets go of the loader's memory.
  void prefetch(const std::vector<TensorView>& views);

  // Reads nothing yet, since hooks may still change the views.
  void begin(const StepInput& input);

  // Some rows of each view: in that type if they came as bytes, and otherwise in float32.
  Tensors rows(int64_t first, int64_t count, at::ScalarType type);

 private:
  struct Sent {
    const void* source = nullptr;
    Tensors views{};
    std::shared_ptr<c10::Event> arrival{};
  };

  Sent send(const std::vector<TensorView>& views);

  at::Device device_;
  std::map<const void*, std::shared_ptr<void>> pinned_;
  StepInput input_;
  Sent present_;
  Sent ahead_;
};

}  // namespace core

// What a pass takes from the host besides its views, such as noise and labels. A graph reads each from a fixed place on
// the device, which is filled again before every replay.
#pragma once

#include <map>

#include "core/engine/base/tensor.hpp"

namespace core {

// An entry for each of a pass's images.
struct PassSamples {
  std::span<const uint64_t> keys{};
  std::span<const int64_t> indices{};
  std::span<const int64_t> labels{};
};

class HostInputs {
 public:
  // Gives a row-major tensor on the CPU, always of one shape.
  using Make = std::function<Tensor(const PassSamples&)>;

  // Notes how it is made. While `is_capturing`, it only gives the place of one that was noted before.
  Tensor get(const std::string& name, const Make& make, const PassSamples& samples, at::Device device) {
    if (is_capturing) return inputs_.at(name).second;
    return (inputs_[name] = {make, to_device(make(samples), device)}).second;
  }

  void refresh(const PassSamples& samples) const {
    for (const auto& [name, input] : inputs_)
      input.second.copy_(pinned_for(input.first(samples), input.second.device()), true);
  }

  bool is_capturing = false;

 private:
  std::map<std::string, std::pair<Make, Tensor>> inputs_;
};

}  // namespace core

// What the spec of the ResNets shares with their implementation.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace core {

struct ResNetDesign {
  std::array<int64_t, 4> blocks;  // in each stage
  int64_t expansion;              // of a block's output over its width: 4 with bottlenecks, else 1

  bool operator==(const ResNetDesign&) const = default;
};

ResNetDesign resnet_design(const std::string& name);

}  // namespace core

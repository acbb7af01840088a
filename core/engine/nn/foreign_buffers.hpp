// The buffers of a module that is not the engine's own, and so knows nothing of other ranks.
#pragma once

#include "core/engine/parallel/collectives.hpp"

namespace core {

// `copies` are what a pass has made of them. Each rank has seen its own images, and all must keep the same buffers.
inline void record_buffers(const Tensors& buffers, const Tensors& copies, Collectives& collectives) {
  for (size_t i = 0; i < copies.size(); ++i) {
    const Tensor& buffer = buffers[i];
    if (collectives.size == 1 || !buffer.is_floating_point()) {
      buffer.copy_(copies[i].detach());
      continue;
    }
    const Tensor change = (copies[i].detach() - buffer) / collectives.size;
    collectives.all_reduce(change);
    buffer.add_(change);
  }
}

}  // namespace core

// Collectives on tensors. All ranks make the same calls in the same order. They throw RankFailure.
#pragma once

#include <c10/core/Event.h>

#include "core/engine/base/tensor.hpp"
#include "core/ranks/network.hpp"

namespace core {

// As it stands, this is a process on its own. Tensors are row-major.
class Collectives : public Communicator {
 public:
  void all_gather(std::span<const char> mine, std::span<char> all) override { std::ranges::copy(mine, all.begin()); }

  // Replaces the tensor by its sum over the ranks. It is that once the result has been called.
  virtual std::function<void()> all_reduce_async(const Tensor& /*tensor*/) {
    return [] {};
  }
  void all_reduce(const Tensor& tensor) { all_reduce_async(tensor)(); }

  // [n] to [ranks, n], which the result gives when it is called. `mine` may not change until then.
  virtual std::function<Tensor()> all_gather_async(const Tensor& mine) {
    return [mine] { return mine.unsqueeze(0); };
  }
  Tensor all_gather(const Tensor& mine) { return all_gather_async(mine)(); }

  // [ranks, n] to [n]: this rank's row, summed over the ranks.
  virtual Tensor reduce_scatter(const Tensor& rows) { return rows[0]; }

  // On a GPU this is where a rank really waits for the others.
  virtual void wait_for(const c10::Event& event) { event.synchronize(); }

  void wait_for_queued_work(at::Device device);

  // In host memory. The second is for a few numbers, and its result does not wait for work that is queued after it.
  Tensor read(const Tensor& tensor);
  std::function<Tensor()> read_async(const Tensor& tensor);

  // Follows the last work of each update, outside any CUDA graph. has_spoilt_update() rests on it.
  virtual void note_update() {}

  // Each tensor holds this rank's share of `whole` rows. Gives them whole.
  Tensors join_rows(const Tensors& shares, int64_t whole);

  int64_t rank = 0;
  int64_t size = 1;
};

// Of what has been queued on the GPU's present stream.
c10::Event end_of_queued_work(at::Device device);

// `world` may be null.
Collectives& collectives_of(World* world);

}  // namespace core

#include "core/engine/parallel/collectives.hpp"

#include <ATen/ops/cat.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace core {

c10::Event end_of_queued_work(at::Device device) {
  c10::Event event(device.type());
  event.record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  return event;
}

void Collectives::wait_for_queued_work(at::Device device) {
  if (!device.is_cpu()) wait_for(end_of_queued_work(device));
}

Tensor Collectives::read(const Tensor& tensor) {
  wait_for_queued_work(tensor.device());
  return tensor.cpu();
}

std::function<Tensor()> Collectives::read_async(const Tensor& tensor) {
  if (tensor.is_cpu()) return [tensor] { return tensor; };
  Tensor copy = tensor.to(at::kCPU, tensor.scalar_type(), /*non_blocking=*/true);
  return [this, copy = std::move(copy), done = std::make_shared<c10::Event>(end_of_queued_work(tensor.device()))] {
    wait_for(*done);
    return copy;
  };
}

// One gather serves all the tensors. Each rank sends as many rows as the one with the most.
Tensors Collectives::join_rows(const Tensors& shares, int64_t whole) {
  if (size == 1 || shares.empty()) return shares;
  Tensors columns;
  for (const Tensor& share : shares) columns.push_back(share.reshape({share.size(0), -1}));
  const Tensor mine = at::cat(columns, 1);
  const int64_t most = (whole + size - 1) / size;
  const Tensor padded = mine.new_zeros({most, mine.size(1)});
  padded.narrow(0, 0, mine.size(0)).copy_(mine);
  const Tensor all = all_gather(padded.view(-1)).view({size, most, -1});
  Tensors runs;
  for (int64_t each = 0; each < size; ++each) runs.push_back(all[each].narrow(0, 0, share_of(whole, each, size).count));
  const Tensor joined = at::cat(runs);

  Tensors results;
  int64_t column = 0;
  for (size_t i = 0; i < shares.size(); column += columns[i++].size(1)) {
    Shape shape = shares[i].sizes().vec();
    shape.front() = whole;
    results.push_back(joined.narrow(1, column, columns[i].size(1)).to(shares[i].scalar_type()).reshape(shape));
  }
  return results;
}

Collectives& collectives_of(World* world) {
  static Collectives alone;
  return world != nullptr && world->communicator() != nullptr ? static_cast<Collectives&>(*world->communicator())
                                                              : alone;
}

}  // namespace core

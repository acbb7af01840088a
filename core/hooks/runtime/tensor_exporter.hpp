// Tensors as hooks see them during one event. It hides the GPU from a hook that has not asked for it: such a hook is
// given copies in host memory, and what it writes to them is written back.
#pragma once

#include <map>
#include <set>

#include "core/hooks/runtime/tensor_table.hpp"

namespace core {

class TensorExporter {
 public:
  explicit TensorExporter(const TensorTable& tensors) : tensors_(tensors) {}

  // All that is exposed lasts until `end_event`.
  void begin_event(int32_t event) { event_ = event; }
  void end_event();

  // Null if it does not exist now.
  const sslrun_tensor* expose(size_t id, bool writable, bool may_be_on_device);

  // A tensor of the caller's own making, to be read.
  const sslrun_tensor* expose_full(const std::string& name, OwnedTensor tensor);

  // Throws unless `expose` made the tensor.
  size_t id_of(const sslrun_tensor* tensor) const;

  // The host calls the first before it reads or changes tensors within an event, and the second after a change.
  void write_back() const;
  void note_change(size_t id);

  // Of tensors that exist. Those on a GPU are measured together with all that this event asked for last time, so that
  // the hooks' checks share one wait for the device.
  std::vector<double> sums_of_squares(const std::vector<size_t>& ids);

 private:
  struct Exposed : sslrun_tensor {
    TensorView view{};
    Shape whole{};
    std::string own_name{};  // of one that is not in the table
  };

  struct HostCopy {
    OwnedTensor tensor;
    bool is_writable = false;
  };

  const sslrun_tensor* describe(Exposed& exposed, const std::string& name, const TensorView& view,
                                const Sharding& sharding, bool writable);
  static void* retain(const sslrun_tensor* tensor);

  const TensorTable& tensors_;
  int32_t event_ = -1;
  std::map<std::tuple<size_t, bool, bool>, Exposed> exposed_;  // by the arguments of `expose`
  std::deque<std::pair<OwnedTensor, Exposed>> wholes_;
  std::vector<Exposed*> owning_;  // those of `exposed_` that keep memory allocated
  std::map<size_t, HostCopy> host_copies_;
  std::set<size_t> exposed_writable_;  // on a GPU; they may change at any time
  std::map<size_t, double> measured_;
  std::set<size_t> asked_;
  std::map<int32_t, std::set<size_t>> asked_last_time_;  // by event
};

}  // namespace core

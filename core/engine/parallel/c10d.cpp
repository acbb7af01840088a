// The ranks' store and collectives, on c10d: Gloo for host memory, and NCCL for GPUs.
#include <ATen/ops/zeros.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <sched.h>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "core/base/clock.hpp"
#include "core/engine/cuda/nccl.hpp"
#include "core/engine/parallel/collectives.hpp"
#include "core/engine/parallel/gpu_group.hpp"

namespace core {
namespace {

using Backend = c10::intrusive_ptr<c10d::Backend>;
using Work = c10::intrusive_ptr<c10d::Work>;

// The waiter decides when a wait has been too long, since it knows whether any rank is still at work. Its verdict
// aborts NCCL too.
constexpr std::chrono::milliseconds kNever = std::chrono::hours(24 * 14);
constexpr std::chrono::milliseconds kBetweenChecks{200};
constexpr double kSecondsAwake = 0.02;

// Gloo sums and gathers around a ring, in rounds that each wait for the last. While all ranks' bytes together are no
// more than this, it is faster for each to send its own to all the others at once.
constexpr int64_t kMostDirectBytes = 1 << 20;

std::chrono::milliseconds in_milliseconds(double seconds) {
  return std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
}

// Severities in c10's log.
constexpr int kError = 2;
constexpr int kFatal = 3;

void log_from(int severity) {
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = severity;
}

// What the store and Gloo log are backtraces of failures that are reported in words anyway.
void quieten() { log_from(kFatal); }

template <class Step>
auto without_backtrace(const Step& step) {
  try {
    return step();
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

c10::intrusive_ptr<c10d::Store> open_store(const RankInfo& info, const std::string& prefix, double seconds) {
  quieten();
  static std::once_flag configured;
  std::call_once(configured, configure_nccl);
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(info.port);
  options.waitWorkers = false;
  options.timeout = in_milliseconds(seconds);
  const auto store = without_backtrace([&] { return c10::make_intrusive<c10d::TCPStore>(info.host, options); });
  return c10::make_intrusive<c10d::PrefixStore>(prefix, store);
}

// Each has a thread, which spins for as long as another holds the lock of a connection with data. Where cores are all
// busy it would wake, push that very holder off its core, and spin out its time slice. So it is started as a batch
// thread, which never preempts on waking.
auto open_devices(const std::string& address) {
  const sched_param no_priority{};
  const bool is_batch = sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &no_priority) == 0;
  decltype(c10d::ProcessGroupGloo::Options::devices) devices;
  const char* interfaces = std::getenv("GLOO_SOCKET_IFNAME");
  for (const std::string& name : split_commas(interfaces != nullptr ? interfaces : ""))
    devices.push_back(c10d::ProcessGroupGloo::createDeviceForInterface(name));
  if (devices.empty()) devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname(address));
  if (is_batch) sched_setscheduler(0, SCHED_OTHER, &no_priority);
  return devices;
}

class TorchStore : public Store {
 public:
  explicit TorchStore(c10::intrusive_ptr<c10d::Store> store) : store_(std::move(store)) {}

  void set(const std::string& key, const std::string& value) override {
    without_backtrace([&] { store_->set(key, value); });
  }

  std::optional<std::string> find(const std::string& key) override {
    return without_backtrace(
        [&] { return store_->check({key}) ? std::optional(store_->get_to_str(key)) : std::nullopt; });
  }

  std::string claim(const std::string& key, const std::string& value) override {
    return without_backtrace([&] { return store_->compareSet(key, std::string(), value); });
  }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
};

class C10dCollectives : public Collectives {
 public:
  C10dCollectives(const RankInfo& info, const std::string& prefix, const std::string& address, double seconds,
                  Waiter& waiter)
      : store_(open_store(info, prefix, seconds)), waiter_(waiter) {
    rank = info.rank;
    size = info.size;
    const auto options = c10d::ProcessGroupGloo::Options::create(in_milliseconds(seconds));
    options->devices = open_devices(address);
    for (const auto& [backend, name] : {std::pair{&for_host_, "host"}, {&for_model_, "model"}}) {
      *backend = c10::make_intrusive<c10d::ProcessGroupGloo>(under(name), info.rank, info.size, options);
    }
  }

  void all_gather(std::span<const char> mine, std::span<char> all) override {
    Tensor bytes = at::from_blob(const_cast<char*>(mine.data()), {std::ssize(mine)}, at::kByte);
    // After a failure Gloo may go on using what it was given. What goes direct is copied anyway.
    if (!goes_direct(bytes)) bytes = bytes.clone();
    const Gathering gathering = begin_gather(*for_host_, bytes);
    wait(gathering.work, Waiting::kOnHost);
    std::memcpy(all.data(), gathering.rows.data_ptr(), all.size());
  }

  void abandon() override {
    is_abandoned_ = true;
    if (for_gpu_) for_gpu_->abandon();
  }

  bool has_spoilt_update() const override { return for_gpu_ && for_gpu_->has_spoilt_update(); }

  void note_update() override {
    if (!for_gpu_) return;
    const auto done = std::make_shared<c10::Event>(end_of_queued_work(gpu_));
    for_gpu_->note_update([done, gpu = gpu_] {
      const c10::DeviceGuard on_its_own(gpu);
      return done->query();
    });
  }

  std::function<void()> all_reduce_async(const Tensor& tensor) override {
    if (goes_direct(tensor)) {
      check();
      return [this, tensor, gathering = begin_gather(*for_model_, tensor.reshape(-1))] {
        wait(gathering.work, Waiting::kOnModel);
        // One by one, so that unlike machines round alike.
        tensor.copy_(gathering.rows[0].view_as(tensor));
        for (int64_t each = 1; each < size; ++each) tensor.add_(gathering.rows[each].view_as(tensor));
      };
    }
    Tensors tensors = {tensor};
    const Work work = start(
        tensor, [&](c10d::Backend& backend) { return backend.allreduce(tensors, patient<c10d::AllreduceOptions>()); });
    return [this, work, is_cpu = tensor.is_cpu()] { finish(work, is_cpu); };
  }

  std::function<Tensor()> all_gather_async(const Tensor& mine) override {
    Gathering gathering;
    start(mine, [&](c10d::Backend& backend) { return (gathering = begin_gather(backend, mine)).work; });
    return [this, gathering] {
      finish(gathering.work, gathering.rows.is_cpu());
      return gathering.rows;
    };
  }

  Tensor reduce_scatter(const Tensor& rows) override {
    // Gloo's own does the same, on a copy.
    if (rows.is_cpu()) {
      all_reduce(rows);
      return rows[rank];
    }
    Tensor input = rows.view(-1);
    Tensor output = rows.new_empty({rows.size(1)});
    const Work work = start(rows, [&](c10d::Backend& backend) {
      return backend._reduce_scatter_base(output, input, patient<c10d::ReduceScatterOptions>());
    });
    finish(work, false);
    return output;
  }

  // An abort ends the wait too, so the last check comes after it. Once the failure is known, it is only being reported.
  void wait_for(const c10::Event& event) override {
    waiter_.set_waiting(Waiting::kOnModel);
    for (bool is_done = false; !is_done; std::this_thread::yield()) {
      is_done = event.query();
      if (!is_abandoned_) check();
    }
    waiter_.set_waiting(Waiting::kNo);
  }

 private:
  struct Gathering {
    Work work;
    Tensor rows;  // one per rank, once the work is done
  };

  bool goes_direct(const Tensor& tensor) const {
    return tensor.is_cpu() && size * tensor.numel() * tensor.element_size() <= kMostDirectBytes;
  }

  Gathering begin_gather(c10d::Backend& backend, Tensor mine) const {
    Tensor rows = mine.new_empty({size, mine.numel()});
    if (!goes_direct(mine)) {
      Tensor flat = rows.view(-1);
      return {backend._allgather_base(flat, mine, patient<c10d::AllgatherOptions>()), rows};
    }
    Tensor copies = mine.expand_as(rows).contiguous();
    std::vector<int64_t> equal_splits;
    return {backend.alltoall_base(rows, copies, equal_splits, equal_splits, patient<c10d::AllToAllOptions>()), rows};
  }

  template <class Options>
  static Options patient() {
    Options options;
    options.timeout = kNever;
    return options;
  }

  c10::intrusive_ptr<c10d::Store> under(const char* name) const {
    return c10::make_intrusive<c10d::PrefixStore>(name, store_);
  }

  void check() {
    waiter_.check();
    if (for_gpu_) for_gpu_->check();
  }

  Work start(const Tensor& tensor, const std::function<Work(c10d::Backend&)>& collective) {
    if (tensor.is_cpu()) {
      check();
      return collective(*for_model_);
    }
    if (!for_gpu_) join_gpus(tensor.device());
    return for_gpu_->start(collective);
  }

  void join_gpus(c10::Device gpu) {
    // Nothing can end NCCL's wait for a rank that never joins. So the ranks first meet where a wait can be given up.
    all_reduce(at::zeros({1}));
    gpu_ = gpu;
    log_from(kError);
    const Backend nccl = make_nccl(under("gpu"), static_cast<int>(rank), static_cast<int>(size), kNever);
    for_gpu_ = std::make_unique<GpuGroup>(nccl, [nccl, gpu] { return asynchronous_error(*nccl, gpu); }, waiter_);
  }

  // On a GPU it is the stream that waits, and not this thread.
  void finish(const Work& work, bool is_cpu) {
    if (is_cpu) return wait(work, Waiting::kOnModel);
    work->wait();
  }

  // A wait that runs out throws too, so it is the work's own state that tells a failure.
  void wait(const Work& work, Waiting how) {
    waiter_.set_waiting(how);
    // Most waits are short, and a rank that sleeps through one may wake on another rank's core.
    const Clock::time_point began = Clock::now();
    while (!work->isCompleted() && seconds_since(began) < kSecondsAwake) std::this_thread::yield();
    for (bool is_done = false; !is_done;) {
      const bool was_complete = work->isCompleted();
      try {
        is_done = work->wait(kBetweenChecks);
      } catch (const std::exception& error) {
        const std::string_view text = error.what();
        if (was_complete) waiter_.connection_failed(std::string(text.substr(0, text.find('\n'))));
        check();
      }
    }
    waiter_.set_waiting(Waiting::kNo);
  }

  c10::intrusive_ptr<c10d::Store> store_;
  Waiter& waiter_;
  Backend for_host_;  // apart from the model's, so that ranks which are out of step never mix the two
  Backend for_model_;
  c10::Device gpu_ = c10::kCPU;  // these two from the first collective on a GPU
  std::unique_ptr<GpuGroup> for_gpu_;
  bool is_abandoned_ = false;
};

std::shared_ptr<void> serve(int socket, int port) {
  quieten();
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(port);
  options.isServer = true;
  options.waitWorkers = false;
  options.masterListenFd = socket;
  options.useLibUV = false;  // which not every build has
  return without_backtrace([&] {
    return std::make_shared<c10::intrusive_ptr<c10d::TCPStore>>(
        c10::make_intrusive<c10d::TCPStore>("127.0.0.1", options));
  });
}

std::unique_ptr<Store> connect(const RankInfo& info, const std::string& prefix, double seconds) {
  return std::make_unique<TorchStore>(open_store(info, prefix, seconds));
}

std::unique_ptr<Communicator> join(const RankInfo& info, const std::string& prefix, const std::string& address,
                                   double seconds, Waiter& waiter) {
  return without_backtrace([&] { return std::make_unique<C10dCollectives>(info, prefix, address, seconds, waiter); });
}

}  // namespace
}  // namespace core

const core::Network sslrun_network = {core::serve, core::connect, core::join};

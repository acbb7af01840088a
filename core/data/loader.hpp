// Batches, made ahead on worker threads. All randomness comes from (seed, epoch, sample, view), so a step's batch is
// the same whatever the workers, and wherever the run began.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "core/data/views.hpp"
#include "core/tensors/view.hpp"

namespace core {

// [images, channels, size, size], channels-last.
TensorView as_images(float* data, int64_t count, InputFormat format);

struct Batch {
  std::vector<std::vector<float>> views;  // each [images, size, size, channels]
  std::vector<int64_t> indices;
  std::vector<int64_t> labels;
};

struct LoaderSpec {
  uint64_t seed;
  int64_t images;  // the first so many of the data set; those that fill no batch are left out of that epoch
  int64_t batch_size;
  int64_t first_step;  // from 1
  int64_t workers;
};

class Loader {
 public:
  Loader(const Dataset& data, const std::vector<View>& views, InputFormat format, const LoaderSpec& spec);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // The caller may change it. It lasts until the next call.
  Batch& next();

 private:
  struct Slot {
    Batch batch;
    uint64_t epoch = 0;
    int64_t unfinished = 0;  // pieces
  };

  struct Piece {
    Slot* slot;
    int64_t begin;
    int64_t end;
  };

  void order(Slot& slot);
  void work(const std::function<bool()>& until);
  void make(const Piece& piece) const;

  const Dataset& data_;
  InputFormat format_;
  LoaderSpec spec_;
  std::vector<ViewMaker> makers_;
  std::vector<int64_t> shuffled_;
  uint64_t shuffled_epoch_ = 0;
  int64_t steps_ordered_;
  std::array<Slot, 2> slots_;  // one in use, and one being made
  size_t turn_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> pieces_;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace core

// Batches, made ahead on worker threads. Both loaders take the seed, the views and data.on_bad_image from the settings.
// Under `fail`, `next` throws a std::runtime_error that names a bad image, once the batch that holds it is asked for.
// Under `skip`, it names each on stderr, once. Either way it throws the StoreError of remote data.
#pragma once

#include "core/data/batch.hpp"
#include "core/data/epoch_order.hpp"
#include "core/data/prefetcher.hpp"
#include "core/data/read_ahead.hpp"

namespace core {

struct LoaderSpec {
  int64_t images;      // the first so many of the data set; those that fill no batch are left out of that epoch
  int64_t batch_size;  // over all ranks
  int64_t first_step;  // from 1
  int64_t workers;
  std::vector<int64_t> rows{};  // the places in each batch that this process makes, in this order; empty for all
  bool as_bytes = false;        // for 8-bit data, the views that end with `normalize` come as bytes with a scaling

  // If there are any, an epoch holds each image in proportion to its weight. They are finite, and their sum is above 0.
  std::vector<float> weights{};
};

// For training. All randomness comes from (seed, epoch, sample, view), so a row is the same whatever the workers and
// the other rows, and wherever the run began. So is the image that stands in for one that is skipped.
class Loader {
 public:
  Loader(const Dataset& data, const Settings& settings, InputFormat format, LoaderSpec spec);
  ~Loader() { read_ahead_.close(); }

  // The caller may change its values. It lasts until the next call.
  Batch& next();

  // The batch that `next` will give, if it is ready and sound, or else null. It neither waits nor throws.
  Batch* peek();

 private:
  struct Skipped {
    int64_t index;
    std::string why;
  };

  struct Slot {
    BatchBuffer buffer;
    uint64_t epoch = 0;
    int64_t start = 0;                            // of the batch, in the epoch's order
    std::vector<std::vector<Skipped>> skipped{};  // for each row
  };

  int64_t schedule(Slot& slot);
  void make(Slot& slot, int64_t row) const;

  const Dataset& data_;
  uint64_t seed_;
  bool skips_;
  LoaderSpec spec_;
  std::vector<ViewTransform> transforms_;
  EpochOrder order_;
  EpochOrder order_ahead_;  // it may be in the next epoch already
  int64_t steps_scheduled_;
  int64_t steps_announced_;  // to `read_ahead_`
  std::array<Slot, Prefetcher::kSlots> slots_;
  ReadAhead read_ahead_;
  Prefetcher prefetcher_;  // last, so that its workers end first
};

struct EvalLoaderSpec {
  int64_t first;
  int64_t count;
  int64_t batch_size;
  int64_t workers;
  bool as_bytes = false;
};

// For evaluation: one view of each image, in order, with nothing random. Images that are skipped are left out.
class EvalLoader {
 public:
  EvalLoader(const Dataset& data, const Settings& settings, InputFormat format, const EvalLoaderSpec& spec);
  ~EvalLoader() { read_ahead_.close(); }

  // Null after the last, and never empty. It lasts until the next call.
  Batch* next();

  // The indices of those that have been left out so far.
  const std::vector<int64_t>& skipped() const { return skipped_; }

 private:
  struct Slot {
    BatchBuffer buffer;
    Names faults{};  // for each row; empty where the image is good
  };

  int64_t schedule(Slot& slot);
  void make(Slot& slot, int64_t row) const;

  const Dataset& data_;
  bool skips_;
  EvalLoaderSpec spec_;
  std::vector<ViewTransform> transforms_;
  int64_t images_scheduled_ = 0;
  std::vector<int64_t> skipped_;
  std::array<Slot, Prefetcher::kSlots> slots_;
  ReadAhead read_ahead_;
  Prefetcher prefetcher_;  // last, so that its workers end first
};

}  // namespace core

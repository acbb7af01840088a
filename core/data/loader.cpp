#include "core/data/loader.hpp"

#include <algorithm>
#include <numeric>

namespace core {
namespace {

constexpr int64_t kImagesPerPiece = 16;

}  // namespace

TensorView as_images(float* data, int64_t count, InputFormat format) {
  return {data,
          Element::kFloat32,
          {count, format.channels, format.size, format.size},
          {format.floats(), 1, format.size * format.channels, format.channels}};
}

Loader::Loader(const Dataset& data, const std::vector<View>& views, InputFormat format, const LoaderSpec& spec)
    : data_(data), format_(format), spec_(spec), steps_ordered_(spec.first_step - 1) {
  for (const View& view : views) makers_.emplace_back(view, format);
  const auto count = static_cast<size_t>(spec.batch_size);
  for (Slot& slot : slots_) {
    slot.batch = {{views.size(), std::vector<float>(count * static_cast<size_t>(format.floats()))},
                  std::vector<int64_t>(count),
                  std::vector<int64_t>(count)};
  }
  order(slots_[0]);
  for (int64_t i = 0; i < spec.workers; ++i) workers_.emplace_back([this] { work([this] { return is_closing_; }); });
}

Loader::~Loader() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
}

Batch& Loader::next() {
  Slot& slot = slots_.at(turn_);
  work([&] { return slot.unfinished == 0; });
  turn_ = 1 - turn_;
  order(slots_.at(turn_));
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return slot.batch;
}

void Loader::order(Slot& slot) {
  const int64_t per_epoch = spec_.images / spec_.batch_size;
  slot.epoch = static_cast<uint64_t>(steps_ordered_ / per_epoch) + 1;
  if (std::exchange(shuffled_epoch_, slot.epoch) != slot.epoch) {
    shuffled_.resize(static_cast<size_t>(spec_.images));
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    Random random{spec_.seed, slot.epoch};
    for (size_t left = shuffled_.size(); left > 1; --left)
      std::swap(shuffled_[left - 1], shuffled_[random.next() % left]);
  }
  std::copy_n(shuffled_.begin() + (steps_ordered_++ % per_epoch * spec_.batch_size), spec_.batch_size,
              slot.batch.indices.begin());
  {
    const std::scoped_lock lock(mutex_);
    for (int64_t begin = 0; begin < spec_.batch_size; begin += kImagesPerPiece, ++slot.unfinished) {
      pieces_.push_back({&slot, begin, std::min(spec_.batch_size, begin + kImagesPerPiece)});
    }
  }
  changed_.notify_all();
}

// The loop's thread joins in while it waits, which is also how a run without workers gets its batches.
void Loader::work(const std::function<bool()>& until) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return until() || !pieces_.empty(); });
    if (until()) return;
    const Piece piece = pieces_.front();
    pieces_.pop_front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      make(piece);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) failure_ = failure;
    if (--piece.slot->unfinished == 0) changed_.notify_all();
  }
}

void Loader::make(const Piece& piece) const {
  Batch& batch = piece.slot->batch;
  for (int64_t row = piece.begin; row < piece.end; ++row) {
    const int64_t index = batch.indices[row];
    const Image image = data_.image(index);
    batch.labels[row] = data_.label(index);
    for (size_t view = 0; view < makers_.size(); ++view) {
      makers_[view].make(image, {spec_.seed, piece.slot->epoch, static_cast<uint64_t>(index), view},
                         &batch.views[view][row * format_.floats()]);
    }
  }
}

}  // namespace core

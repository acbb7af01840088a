#include "core/data/loader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/http/object_store.hpp"

namespace core {
namespace {

constexpr int kMostSubstitutes = 100;
constexpr uint64_t kSubstituteStream = ~uint64_t{0};  // in the place of a view's number

// To remove the file would change the order of all the others, so the run could not go on.
[[noreturn]] void fail_on(const Dataset& data, int64_t index, const BadImage& bad) {
  throw std::runtime_error(
      fmt::format("{} {}; mend it, or set data.on_bad_image to skip. ssl-run data scan finds all that are bad",
                  data.place(index), bad.what()));
}

// Tiny images are made faster than a lock changes hands, and large ones must be spread evenly.
int64_t rows_per_chunk(const Dataset& data, const std::vector<ViewTransform>& transforms) {
  constexpr int64_t kValuesPerChunk = 1 << 17;
  int64_t values = data.shape().values();
  for (const ViewTransform& transform : transforms) values += transform.format().floats();
  return data.holds_files() ? 1 : std::clamp<int64_t>(kValuesPerChunk / values, 1, 16);
}

bool fits_bytes(const Dataset& data) { return data.shape().depth == Depth::kU8; }

std::vector<ViewTransform> transforms_of(const Settings& settings, InputFormat format, bool may_be_bytes) {
  std::vector<ViewTransform> transforms;
  transforms.reserve(settings.views.size());
  for (const View& view : settings.views) transforms.emplace_back(view, format, may_be_bytes);
  return transforms;
}

LoaderSpec with_rows(LoaderSpec spec) {
  if (spec.rows.empty()) {
    spec.rows.resize(static_cast<size_t>(spec.batch_size));
    std::iota(spec.rows.begin(), spec.rows.end(), 0);
  }
  if (std::ranges::any_of(spec.rows, [&](int64_t row) { return row < 0 || row >= spec.batch_size; }))
    throw std::logic_error("a loader was asked for a row outside its batches");
  return spec;
}

}  // namespace

Loader::Loader(const Dataset& data, const Settings& settings, InputFormat format, LoaderSpec spec)
    : data_(data),
      seed_(settings.seed),
      skips_(skips_bad_images(settings)),
      spec_(with_rows(std::move(spec))),
      transforms_(transforms_of(settings, format, spec_.as_bytes && fits_bytes(data))),
      order_(data,
             {seed_, spec_.images, spec_.batch_size, settings.data.integer_if_given("shuffle_buffer"), spec_.weights}),
      order_ahead_(order_),
      steps_scheduled_(spec_.first_step - 1),
      steps_announced_(steps_scheduled_),
      slots_{Slot{{transforms_, std::ssize(spec_.rows)}}, Slot{{transforms_, std::ssize(spec_.rows)}}},
      read_ahead_(data),
      prefetcher_({[this](size_t slot) { return schedule(slots_.at(slot)); },
                   [this](size_t slot, int64_t row) { make(slots_.at(slot), row); }, rows_per_chunk(data, transforms_)},
                  spec_.workers) {}

Batch& Loader::next() {
  Slot& slot = slots_.at(prefetcher_.next());
  for (const std::vector<Skipped>& of_row : slot.skipped) {
    for (const auto& [index, why] : of_row) data_.tell_skipped(index, why);
  }
  return slot.buffer.batch();
}

Batch* Loader::peek() {
  const std::optional<size_t> slot = prefetcher_.peek();
  return slot ? &slots_.at(*slot).buffer.batch() : nullptr;
}

int64_t Loader::schedule(Slot& slot) {
  const EpochOrder::Step step = order_.at(steps_scheduled_++);
  slot.epoch = step.epoch;
  slot.start = step.start;
  std::ranges::transform(spec_.rows, slot.buffer.batch().indices.begin(),
                         [&](int64_t row) { return step.images[row]; });
  if (const int64_t images = std::min(data_.contents().stream.images_ahead, spec_.images); images > 0) {
    std::vector<int64_t> coming;
    for (const int64_t last = steps_scheduled_ + (images / spec_.batch_size); steps_announced_ <= last;) {
      const EpochOrder::Step later = order_ahead_.at(steps_announced_++);
      for (const int64_t row : spec_.rows) coming.push_back(later.images[row]);
    }
    read_ahead_.add(coming);
  }
  slot.skipped.assign(spec_.rows.size(), {});
  return std::ssize(spec_.rows);
}

// A substitute gets the views of the sample that it replaces, so it differs from its own turn in the same epoch.
void Loader::make(Slot& slot, int64_t row) const {
  const CancelRequests cancel(read_ahead_.is_closing());
  int64_t index = slot.buffer.batch().indices[row];
  // An image that comes twice in an epoch gets other views the second time.
  const int64_t sample = spec_.weights.empty() ? index : slot.start + spec_.rows[row];
  const SampleKey key{seed_, slot.epoch, static_cast<uint64_t>(sample)};
  Random substitutes{key.seed, key.epoch, key.sample, kSubstituteStream};
  for (int attempt = 0; attempt <= kMostSubstitutes; index = substitutes.below(data_.size())) {
    try {
      return slot.buffer.fill(row, data_, index, key);
    } catch (const BadImage& bad) {
      if (!skips_) fail_on(data_, index, bad);
      slot.skipped[row].push_back({index, bad.what()});
      // Start-up has warned of the files that are missing, however many they are, and has found one that is not.
      if (!std::ranges::binary_search(data_.contents().suspects, index)) ++attempt;
    }
  }
  const Skipped& first = slot.skipped[row].front();
  throw std::runtime_error(fmt::format("{} {}, and the {} images tried in its place are bad too; see ssl-run data scan",
                                       data_.place(first.index), first.why, kMostSubstitutes));
}

EvalLoader::EvalLoader(const Dataset& data, const Settings& settings, InputFormat format, const EvalLoaderSpec& spec)
    : data_(data),
      skips_(skips_bad_images(settings)),
      spec_(spec),
      transforms_{ViewTransform::for_eval(settings, format, spec.as_bytes && fits_bytes(data))},
      slots_{Slot{{transforms_, spec.batch_size}}, Slot{{transforms_, spec.batch_size}}},
      read_ahead_(data),
      prefetcher_({[this](size_t slot) { return schedule(slots_.at(slot)); },
                   [this](size_t slot, int64_t row) { make(slots_.at(slot), row); }, rows_per_chunk(data, transforms_)},
                  spec.workers) {}

Batch* EvalLoader::next() {
  while (true) {
    auto& [buffer, faults] = slots_.at(prefetcher_.next());
    if (faults.empty()) return nullptr;
    int64_t kept = 0;
    for (int64_t row = 0; row < std::ssize(faults); ++row) {
      if (faults[row].empty()) {
        buffer.move_row(row, kept++);
      } else {
        skipped_.push_back(buffer.batch().indices[row]);
        data_.tell_skipped(skipped_.back(), faults[row]);
      }
    }
    buffer.resize(kept);
    if (kept > 0) return &buffer.batch();
  }
}

int64_t EvalLoader::schedule(Slot& slot) {
  const int64_t rows = std::min(spec_.batch_size, spec_.count - images_scheduled_);
  read_ahead_.keep_ahead_of(spec_.first + images_scheduled_, spec_.first + spec_.count);
  slot.buffer.resize(rows);
  slot.faults.assign(static_cast<size_t>(rows), "");
  for (int64_t& index : slot.buffer.batch().indices) index = spec_.first + images_scheduled_++;
  return rows;
}

void EvalLoader::make(Slot& slot, int64_t row) const {
  const CancelRequests cancel(read_ahead_.is_closing());
  const int64_t index = slot.buffer.batch().indices[row];
  try {
    slot.buffer.fill(row, data_, index, {});
  } catch (const BadImage& bad) {
    if (!skips_) fail_on(data_, index, bad);
    slot.faults[row] = bad.what();
  }
}

}  // namespace core

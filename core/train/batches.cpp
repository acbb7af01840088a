#include "core/train/batches.hpp"

#include <algorithm>
#include <thread>

#include "core/base/python.hpp"
#include "core/config/knobs.hpp"
#include "core/config/python_parts.hpp"
#include "core/data/random.hpp"
#include "core/train/outcome.hpp"

namespace core {
namespace {

constexpr uint64_t kPythonDraws = 1;  // sets them apart from the model's, which have the same keys
constexpr std::chrono::microseconds kBetweenLooks{50};

}  // namespace

Batches::Batches(const Uses& uses, bool prefetches) : use_(uses), prefetches_(prefetches) {
  const Plan& plan = uses.plan;
  turned_ = view_knobs(plan.settings.views);
  std::erase_if(turned_, [&](const std::string& knob) { return uses.scalars.knobs.at(knob).factors.empty(); });
  if (plan.shows_pixels()) {
    for (const View& view : plan.settings.views) normalizers_.emplace_back(view, plan.format);
  }
  start_loader();
}

// In hundredths, so that under a smooth schedule few batches are made twice.
Batches::Factors Batches::present_factors() const {
  Factors factors;
  for (const std::string& knob : turned_) factors[knob] = std::round(use_.scalars.knobs.at(knob).value() * 100) / 100;
  return factors;
}

void Batches::start_loader() {
  const Plan& plan = use_.plan;
  Settings settings = plan.settings;
  settings.views = steered_views(plan.settings, plan.format.size, factors_ = present_factors());
  views_ = settings.views;
  for (View& view : settings.views) {
    if (!normalizers_.empty() && view.normalization() != nullptr) view.operations.pop_back();
  }
  use_.engine.prefetch({});
  batch_ = nullptr;
  loader_.emplace(*plan.train, settings, plan.format,
                  LoaderSpec{use_.schedule.images, use_.schedule.batch_size, use_.state.position.step + 1,
                             loader_workers(plan, use_.engine), rows_of_rank(use_.schedule, use_.world), prefetches_,
                             use_.sampler.weights(use_.schedule.images)});
}

void Batches::fetch() {
  if (present_factors() != factors_) start_loader();
  const Clock::time_point began = Clock::now();
  wait_for_batch();
  if (const std::optional<double> share = pace_.add(seconds_since(began));
      share && use_.log != nullptr && use_.world.is_first())
    use_.log->warn(warning_of_slow_loader(use_.plan, loader_workers(use_.plan, use_.engine), *share));
}

void Batches::begin_epoch() {
  if (!use_.sampler.begin_epoch(use_.state.run.epoch) && present_factors() == factors_) return;
  start_loader();
  wait_for_batch();
}

void Batches::wait_for_batch() {
  const bool reads_files = use_.plan.train->holds_files() || use_.plan.train->contents().stream.is_streamed();
  std::string fault;
  try {
    batch_ = use_.state.timings.measure(Phase::kData, [&] { return &loader_->next(); });
  } catch (const std::runtime_error& error) {
    if (!reads_files) throw;
    fault = data_fault_of(error);
  }
  // Few other images are ever bad, and beside decoding a file this exchange costs nothing.
  if (reads_files)
    fault =
        std::ranges::max(use_.world.all_gather(at_step(use_.world, "the batch", use_.state.position.step + 1), fault));
  if (!fault.empty()) throw_data_fault(fault);
}

void Batches::run_python_operations(const std::vector<uint64_t>& keys) const {
  for (size_t view = 0; view < views_.size(); ++view) {
    for (size_t place = 0; place < views_[view].operations.size(); ++place) {
      const Component& operation = views_[view].operations[place];
      const std::optional<PythonPart> part = python_part(operation);
      if (!part) continue;
      Json seeds = Json::object();  // of the rows that it is applied to
      for (size_t row = 0; row < keys.size(); ++row) {
        Random random{keys[row], view, place, kPythonDraws};
        if (random.chance(operation.options.number("p"))) seeds[std::to_string(row)] = random.next();
      }
      const TensorView& images = batch_->views[view];
      use_.state.timings.measure(Phase::kData, [&] {
        ask_python({{"do", "transform"},
                    {"subject", part->subject},
                    {"target", part->target},
                    {"args", part->args},
                    {"address", reinterpret_cast<uintptr_t>(images.data)},
                    {"shape", images.shape},
                    {"strides", images.strides},
                    {"seeds", seeds}});
      });
    }
  }
}

void Batches::normalize() const {
  use_.state.timings.measure(Phase::kData, [&] {
    for (size_t i = 0; i < normalizers_.size(); ++i)
      normalizers_[i].normalize({batch_->views[i].floats(), static_cast<size_t>(batch_->views[i].count())});
  });
}

void Batches::prefetch() {
  if (!prefetches_) return;
  // This wait costs nothing, since the next step cannot start without its batch. With several ranks the GPU may be
  // waiting for one that has gone.
  const Batch* next = loader_->peek();
  for (; next == nullptr && use_.world.size == 1 && !use_.engine.device()->is_idle(); next = loader_->peek())
    std::this_thread::sleep_for(kBetweenLooks);
  if (next != nullptr) use_.state.timings.measure(Phase::kData, [&] { use_.engine.prefetch(next->views); });
}

}  // namespace core

#include "core/train/loader_pace.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/data/codecs/reader.hpp"

namespace core {
namespace {

constexpr int64_t kBatchesWatched = 100;
constexpr int64_t kLeastBatchesWatched = 3;
constexpr double kLeastSecondsWaited = 2;
constexpr double kLeastShareWaited = 0.3;

bool starts_with_jpeg(const Dataset& data) {
  try {
    Buffer buffer;
    return ImageReader(data.read(0, buffer)).format() == "JPEG";
  } catch (const std::runtime_error&) {
    return false;
  }
}

// Twice a view's side leaves a crop of a quarter of the image as many pixels as the view has.
Names ways_to_load_faster(const Plan& plan, int64_t workers) {
  const Dataset& data = *plan.train;
  const int64_t side = std::min(data.shape().height, data.shape().width);
  const int64_t enough = 2 * std::ranges::max(plan.view_sizes);
  Names ways;
  if (data.contents().stream.is_streamed())
    ways.emplace_back("give data.cache.size_gb room for all the data, which is then fetched in the first epoch alone");
  if (data.holds_tiles()) {
    ways.push_back(fmt::format("cut the tiles once, with ssl-run data pack PATH --to FILE --set data.tile_size={}",
                               plan.settings.data.integer("tile_size")));
  } else if (side >= 2 * enough) {
    ways.push_back(fmt::format("shrink the {}x{} images once, with ssl-run data pack PATH --to FILE --shorter-side {}",
                               data.shape().width, data.shape().height, enough));
    if (!data.rules().decodes_fast && starts_with_jpeg(data)) ways.emplace_back("set data.jpeg_decoding to fast");
  }
  ways.push_back(workers + 1 < plan.threads ? fmt::format("raise data.workers from {} to {}", workers, plan.threads - 1)
                                            : "give the run more cores");
  if (ways.size() == 1) ways.emplace_back("keep the data on a fast local disk, as one file from ssl-run data pack");
  return ways;
}

}  // namespace

std::optional<double> LoaderPace::add(double seconds_waited) {
  if (++batches_ == 1) since_ = Clock::now();
  if (batches_ == 1 || batches_ > kBatchesWatched) return std::nullopt;
  waited_ += seconds_waited;
  const double share = waited_ / seconds_since(since_);
  if (batches_ < kLeastBatchesWatched || waited_ < kLeastSecondsWaited || share < kLeastShareWaited)
    return std::nullopt;
  batches_ = kBatchesWatched;
  return share;
}

std::string warning_of_slow_loader(const Plan& plan, int64_t workers, double share_waited) {
  return fmt::format(
      "the loader cannot keep up: the model waited for images during {:.0f}% of the first steps. To mend "
      "that, {}",
      100 * share_waited, fmt::join(ways_to_load_faster(plan, workers), "; or "));
}

}  // namespace core

#include "core/data/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/data/assumptions.hpp"
#include "core/data/prefetcher.hpp"
#include "core/data/read_ahead.hpp"

namespace core {
namespace {

constexpr int64_t kImagesPerTask = 128;

struct ChannelSums {
  double values = 0;
  double squares = 0;
};

struct Finding {
  int64_t index = 0;
  std::string fault{};
  std::string_view format{};
  ImageShape shape{};
  int64_t stored_bytes = 0;
  std::vector<ChannelSums> means{};  // for each channel
  bool has_alpha = false;
  bool has_window = false;
  bool is_blank = false;
  Assumed assumed{};
};

template <class T>
std::vector<ChannelSums> means_of(const T* pixels, const ImageShape& shape) {
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  const double white = white_of(shape.depth);
  const auto area = static_cast<double>(shape.height * shape.width);
  std::vector<ChannelSums> means(static_cast<size_t>(shape.channels));
  for (const T* row = pixels; row < pixels + shape.values(); row += shape.width * shape.channels) {
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      Sum values = 0;
      Sum squares = 0;
      for (int64_t x = 0; x < shape.width; ++x) {
        const Sum value = row[(x * shape.channels) + channel];
        values += value;
        squares += value * value;
      }
      means[channel].values += static_cast<double>(values) / (area * white);
      means[channel].squares += static_cast<double>(squares) / (area * white * white);
    }
  }
  return means;
}

void examine(const Dataset& data, Finding& finding) {
  thread_local DecodeBuffers buffers;
  try {
    const StoredImage stored = data.read(finding.index, buffers.stored);
    ImageReader reader(stored);
    const Image image = reader.read_whole(buffers);
    finding.format = reader.format();
    finding.shape = image.shape;
    finding.has_alpha = reader.has_alpha();
    finding.has_window = reader.has_window();
    finding.assumed = reader.assumed();
    const bool is_later_tile = stored.tile && stored.tile->box.left + stored.tile->box.top > 0;
    finding.stored_bytes = is_later_tile ? 0 : std::ssize(stored.bytes);
    const auto* const bytes = static_cast<const char*>(image.pixels);
    const int64_t pixel = image.shape.pixel_bytes();
    finding.is_blank = std::memcmp(bytes, bytes + pixel, static_cast<size_t>(image.shape.bytes() - pixel)) == 0;
    finding.means = with_type_of(
        image.shape.depth, [&]<class T>(T) { return means_of(static_cast<const T*>(image.pixels), image.shape); });
  } catch (const BadImage& bad) {
    finding.fault = bad.what();
  }
}

SideRange spread_of(const std::map<int64_t, int64_t>& counts, int64_t total) {
  if (counts.empty()) return {};
  auto middle = counts.begin();
  for (int64_t seen = middle->second; 2 * seen < total; seen += middle->second) ++middle;
  return {counts.begin()->first, middle->first, counts.rbegin()->first};
}

class Tally {
 public:
  explicit Tally(const Dataset& data) : data_(data) { scan_.per_class.resize(data.classes().size()); }

  void add(const Finding& finding) {
    if (!finding.fault.empty()) return scan_.bad.push_back({finding.index, finding.fault});
    const ImageShape& shape = finding.shape;
    if (const int64_t label = data_.label(finding.index); label != kNoLabel) ++scan_.per_class[label];
    ++scan_.formats[fmt::format("{}, {} of {}", finding.format, counted(shape.channels, "channel"),
                                name_of(shape.depth))];
    assumptions_.add(finding.index, finding.has_alpha, finding.assumed);
    if (finding.is_blank) scan_.blank.push_back(finding.index);
    scan_.with_window += finding.has_window ? 1 : 0;
    scan_.stored_bytes += finding.stored_bytes;
    ++widths_[shape.width];
    ++heights_[shape.height];
    ChannelGroup& group = groups_[shape.channels];
    ++group.images;
    group.sums.resize(finding.means.size());
    for (size_t channel = 0; channel < group.sums.size(); ++channel) {
      group.sums[channel].values += finding.means[channel].values;
      group.sums[channel].squares += finding.means[channel].squares;
    }
  }

  Scan finish() && {
    scan_.warnings = data_.contents().doubts;
    scan_.assumptions = assumptions_.sentences(data_);
    std::ranges::copy(scan_.assumptions, std::back_inserter(scan_.warnings));
    if (const auto doubt = doubt_of_spellings(data_.classes())) scan_.warnings.push_back(*doubt);
    if (data_.holds_tiles() && !scan_.blank.empty()) {
      scan_.warnings.push_back(
          fmt::format("{} of {} are blank, such as {}. ssl-run data pack --skip-blank leaves them out",
                      scan_.blank.size(), counted(data_.size(), "tile"), data_.place(scan_.blank[0])));
    }
    scan_.widths = spread_of(widths_, data_.size() - std::ssize(scan_.bad));
    scan_.heights = spread_of(heights_, data_.size() - std::ssize(scan_.bad));
    const ChannelGroup grey = groups_.contains(1) ? groups_.extract(1).mapped() : ChannelGroup{0, {{}}};
    const auto commonest = std::ranges::max_element(groups_, {}, [](const auto& group) { return group.second.images; });
    const ChannelGroup rest = commonest != groups_.end() ? commonest->second : ChannelGroup{0, {{}}};
    const auto images = static_cast<double>(std::max<int64_t>(1, grey.images + rest.images));
    for (const ChannelSums& sums : rest.sums) {
      const double mean = scan_.mean.emplace_back((sums.values + grey.sums[0].values) / images);
      scan_.std.push_back(std::sqrt(std::max(0.0, ((sums.squares + grey.sums[0].squares) / images) - (mean * mean))));
    }
    return std::move(scan_);
  }

 private:
  struct ChannelGroup {
    int64_t images = 0;
    std::vector<ChannelSums> sums;
  };

  const Dataset& data_;
  Scan scan_;
  AssumptionTally assumptions_;
  std::map<int64_t, int64_t> widths_;
  std::map<int64_t, int64_t> heights_;
  std::map<int64_t, ChannelGroup> groups_;  // by the number of channels
};

}  // namespace

Scan scan(const Dataset& data, int64_t threads, const OnProgress& progress) {
  std::array<std::vector<Finding>, Prefetcher::kSlots> slots;
  int64_t scheduled = 0;
  ReadAhead ahead(data);
  const auto schedule = [&](size_t slot) {
    ahead.keep_ahead_of(scheduled, data.size());
    slots.at(slot).clear();
    while (std::ssize(slots[slot]) < kImagesPerTask && scheduled < data.size()) slots[slot].push_back({scheduled++});
    return std::ssize(slots[slot]);
  };
  Prefetcher prefetcher(
      {schedule, [&](size_t slot, int64_t row) { examine(data, slots.at(slot)[row]); }, data.holds_files() ? 1 : 16},
      threads - 1);
  Tally tally(data);
  for (int64_t done = 0; done < data.size();) {
    const std::vector<Finding>& findings = slots.at(prefetcher.next());
    for (const Finding& finding : findings) tally.add(finding);
    progress(done += std::ssize(findings));
  }
  return std::move(tally).finish();
}

}  // namespace core

#include "core/data/assumptions.hpp"

#include <fmt/format.h>

namespace core {

void AssumptionTally::Cases::add(int64_t index, const Assumed& assumed) {
  if (count++ > 0) return;
  first = index;
  of_first = assumed;
}

void AssumptionTally::add(int64_t index, bool has_alpha, const Assumed& assumed) {
  ++images_;
  with_alpha_ += has_alpha ? 1 : 0;
  if (assumed.composites) composited_.add(index, assumed);
  if (assumed.no_data) (assumed.fills ? filled_ : unfilled_).add(index, assumed);
  if (assumed.ignores_scale) unscaled_.add(index, assumed);
  if (assumed.pages == 1) return;
  paged_.add(index, assumed);
  with_as_many_pages_ += assumed.pages == paged_.of_first.pages ? 1 : 0;
}

std::string AssumptionTally::share(const Cases& cases, const Dataset& data) const {
  return fmt::format("{} of {}{}, such as {},", cases.count, counted(images_, "image"),
                     images_ < data.size() ? " read" : "", data.place(cases.first));
}

// A rule that adds channels is offered only if it would give every image the same number.
Names AssumptionTally::sentences(const Dataset& data) const {
  Names all;
  if (composited_.count > 0) {
    all.push_back(
        fmt::format("in {} the last channel is taken as alpha, and the others are composited on white. Set data.alpha "
                    "to {}drop to ignore it, or white to accept this",
                    share(composited_, data), with_alpha_ == images_ ? "keep to train on it as a band, " : ""));
  }
  if (paged_.count > 0) {
    const int64_t pages = paged_.of_first.pages;
    const bool can_stack = with_as_many_pages_ == images_ && pages * data.shape().channels <= kMaxChannels;
    all.push_back(fmt::format("in {} only the first of {} pages is used. {} first to accept this", share(paged_, data),
                              pages > kMaxChannels ? "many" : std::to_string(pages),
                              can_stack ? "Set data.pages to channels to use them all as channels, or to"
                                        : "Save each page as a file of its own, or set data.pages to"));
  }
  if (unscaled_.count > 0) {
    all.push_back(
        fmt::format("in {} the scale and offset that the file declares are not applied. Set data.tiff_scale to apply "
                    "for physical units, or to ignore to accept this",
                    share(unscaled_, data)));
  }
  for (const Cases* cases : {&filled_, &unfilled_}) {
    if (cases->count == 0) continue;
    all.push_back(fmt::format(
        "in {} pixels have the file's no-data value, {:g}, and {}", share(*cases, data), *cases->of_first.no_data,
        cases == &filled_ ? "become 0. Set data.no_data.fill to another number, or to 0 to accept this"
                          : "are used as they are. Set data.no_data.fill to the number that they should become, or to "
                            "keep to accept this"));
  }
  return all;
}

std::optional<std::string> rule_that_gives(const Dataset& data, int64_t channels) {
  constexpr int64_t kImagesTried = 8;
  const auto gives = [&](const PixelRules& rules) {
    Buffer buffer;
    int64_t fitting = 0;
    for (int64_t i = 0; i < kImagesTried; ++i) {
      try {
        StoredImage stored = data.read(data.sample_near(i * data.size() / kImagesTried), buffer);
        stored.rules = rules;
        if (!can_convert(ImageReader(stored).shape().channels, channels)) return false;
        ++fitting;
      } catch (const BadImage&) {
        continue;
      }
    }
    return fitting > 0;
  };
  if (data.shape().channels > channels && data.rules().bands.empty() && data.rules().windows.size() < 2)
    return fmt::format("choose {} of them with data.bands", channels);
  if (!data.holds_files()) return std::nullopt;
  PixelRules with_alpha = data.rules();
  with_alpha.alpha = PixelRules::Alpha::kKeep;
  if (gives(with_alpha)) return "set data.alpha to keep, since the last channel is taken as transparency";
  PixelRules with_pages = data.rules();
  with_pages.pages = PixelRules::Pages::kChannels;
  if (gives(with_pages)) return "set data.pages to channels, since only the first page is used";
  return std::nullopt;
}

}  // namespace core

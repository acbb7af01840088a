#include "core/data/sources/format_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/problems.hpp"
#include "core/config/data_section.hpp"
#include "core/data/codecs/reader.hpp"

namespace core {
namespace {

constexpr size_t kShortestImage = 18;

size_t place_of_format(const ImageFormat& format) { return static_cast<size_t>(&format - image_formats().data()); }

Options with_formats(const Options& options, const Names& words, std::vector<Key> keys = {}) {
  keys.insert(keys.end(), source_keys().begin(), source_keys().end());
  std::vector<Setting> settings;
  for (const Key& key : keys) {
    Setting& setting = settings.emplace_back(options[key.name]);
    if (key.name == "formats") setting.items.assign(words.begin(), words.end());
  }
  return Options(std::move(settings));
}

}  // namespace

FormatChoice::FormatChoice(const Options& options) {
  const Names words = options.texts("formats");
  for (const ImageFormat& format : image_formats()) {
    const bool is_chosen = words.empty() ? format.word != "npy" : std::ranges::count(words, format.word) > 0;
    if (is_chosen) chosen_ |= 1U << place_of_format(format);
  }
}

bool FormatChoice::takes(const ImageFormat* format) const {
  return format != nullptr && ((chosen_ >> place_of_format(*format)) & 1U) != 0;
}

bool FormatChoice::takes_name(std::string_view name) const { return takes(format_of_name(name)); }

bool FormatChoice::takes_content(std::string_view start) const {
  const ImageFormat* const format = format_of_content(start);
  if (start.size() < kShortestImage || !takes(format) || is_dicom_without_image(start)) return false;
  require_decoder(*format);
  return true;
}

bool has_first_extension(std::string_view name) {
  const ImageFormat* const format = format_of_name(name);
  return format != nullptr && place_of_format(*format) < kFirstFormats;
}

std::optional<Options> options_for_arrays(const Contents& found, const Options& options) {
  if (found.images > 0 || options.has("formats") || !found.passed_over.contains(".npy")) return std::nullopt;
  return with_formats(options, {"npy"});
}

void refuse_batches(const ImageSource& arrays) {
  constexpr int64_t kMostUsualBands = 15;
  Buffer buffer;
  try {
    const ImageShape shape = arrays.contents.images > 0 ? ImageReader(arrays.read(0, buffer)).shape() : ImageShape{};
    if (shape.channels <= kMostUsualBands || 2 * shape.channels < std::min(shape.height, shape.width)) return;
    throw Refusal(Problem{fmt::format("{} could be {} images of {}x{}, or one image with that many channels",
                                      arrays.place(0), shape.channels, shape.width, shape.height),
                          "if it holds many images, name that file, or list several under data.train; if one, set "
                          "data.formats to [npy]"});
  } catch (const BadImage&) {
    return;  // it is named with the other bad images
  }
}

Options with_first_formats(const Options& options, const std::vector<Key>& other_keys) {
  Names words;
  for (const ImageFormat& format : image_formats().first(kFirstFormats)) words.emplace_back(format.word);
  return with_formats(options, words, other_keys);
}

void check_formats(ImageSource& source, const Options& options) {
  if (source.shape()) return;
  std::vector<int64_t> counts(image_formats().size());
  for (int64_t index = 0; index < source.contents.images; ++index) {
    if (const ImageFormat* format = format_of_name(source.name(index))) ++counts[place_of_format(*format)];
  }
  Names shares;
  Names words;
  bool has_odd_one = false;
  for (const ImageFormat& format : image_formats()) {
    const int64_t count = counts[place_of_format(format)];
    if (count == 0) continue;
    require_decoder(format);
    shares.push_back(fmt::format("{} ({})", format.name, count));
    words.emplace_back(format.word);
    has_odd_one |= format.word == "gif" || format.word == "fits" || format.word == "dicom";
  }
  if (!has_odd_one || words.size() < 2 || options.has("formats")) return;
  source.contents.doubts.push_back(
      fmt::format("files of several formats are all used as images: {}. If some are masks or previews, name the others "
                  "in data.formats, or set it to [{}] to accept this",
                  listed(shares), listed(words)));
}

}  // namespace core

// What a DICOM file's stored numbers mean.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "core/data/modules/dicom_frames.hpp"
#include "core/data/modules/module.hpp"

namespace core {
namespace {

// Of a palette's colour, or from stored values to a modality's units.
struct LookupTable {
  LookupTable(DcmItem& item, const DcmTagKey& descriptor, const DcmTagKey& data, const DicomFrames& frames)
      : entries(dicom_words(item, data)),
        first(frames.as_stored(dicom_number(item, descriptor, 1).value_or(0))),
        is_wide(dicom_number(item, descriptor, 2) > 8) {
    if (entries.empty()) throw BadImage("is a DICOM file whose lookup table is missing or in segments");
    const auto stated =
        static_cast<uint16_t>(static_cast<int>(frames.as_stored(dicom_number(item, descriptor).value_or(0))));
    if (is_wide || entries.size() >= (stated == 0 ? 65536U : stated)) return;
    // Entries of 8 bits come two to a word.
    for (const uint16_t word : std::exchange(entries, {}))
      entries.insert(entries.end(), {static_cast<uint16_t>(word & 0xff), static_cast<uint16_t>(word >> 8)});
  }

  uint16_t operator()(double stored) const {
    const double last = static_cast<double>(entries.size()) - 1;
    return entries[stored > first ? static_cast<size_t>(std::min(stored - first, last)) : 0];
  }

  std::vector<uint16_t> entries;
  double first;  // the stored value of the first entry
  bool is_wide;
};

// From one frame's stored values to its modality's units, such as Hounsfield's.
class Modality {
 public:
  Modality(DicomFile& file, const DicomFrames& frames, int64_t frame) {
    DcmItem& group = file.group_of(frame, DCM_PixelValueTransformationSequence);
    slope_ = dicom_number(group, DCM_RescaleSlope).value_or(1);
    if (slope_ == 0) slope_ = 1;
    intercept_ = dicom_number(group, DCM_RescaleIntercept).value_or(0);
    if (DcmItem* item = nullptr; file.attributes().findAndGetSequenceItem(DCM_ModalityLUTSequence, item).good())
      table_.emplace(*item, DCM_LUTDescriptor, DCM_LUTData, frames);
    if (frames.colours == "MONOCHROME1") mirror_ = frames.is_float ? 0 : units(frames.least()) + units(frames.most());
  }

  bool keeps_numbers() const { return !table_ && slope_ == 1 && intercept_ == 0; }

  // In MONOCHROME1 the least value is white. It is mirrored within the range that can be stored.
  double upright(double value) const { return mirror_ ? *mirror_ - value : value; }

  float operator()(double stored) const {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return static_cast<float>(std::clamp(upright(units(stored)), -kLargest, kLargest));
  }

 private:
  double units(double stored) const { return table_ ? (*table_)(stored) : (stored * slope_) + intercept_; }

  double slope_ = 1;
  double intercept_ = 0;
  std::optional<LookupTable> table_;
  std::optional<double> mirror_;
};

// The first frame, or all frames as channels.
class Dicom : public Decoder {
 public:
  Dicom(std::string_view bytes, const PixelRules& rules) : file_(bytes), frames_(file_.attributes()) {
    used_ = rules.pages == PixelRules::Pages::kChannels ? frames_.count : 1;
    if (frames_.colours == "PALETTE COLOR") read_palette();
    const bool is_grey = frames_.samples == 1 && palette_.empty();
    const bool is_whole = !frames_.is_signed && frames_.bits <= 16;
    shape = {frames_.height, frames_.width, used_ * (is_grey ? 1 : 3),
             !is_whole          ? Depth::kF32
             : frames_.bits > 8 ? Depth::kU16
                                : Depth::kU8};
    if (!palette_.empty()) shape.depth = Depth::kU8;
    check_limits(shape);
    for (int64_t frame = 0; is_grey && frame < used_; ++frame) {
      if (!modalities_.emplace_back(file_, frames_, frame).keeps_numbers()) shape.depth = Depth::kF32;
    }
    if (shape.depth == Depth::kU8 && palette_.empty()) gain_ = 255 / frames_.most();
    if (!is_grey) return;
    read_window();
    if (!rules.no_data && !rules.keeps_no_data) read_padding(rules.fill.has_value());
    if (frames_.is_float) no_data = NAN;
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    char* const pixels = buffer.hold(shape.bytes());
    Buffer memory;
    const int64_t count = shape.height * shape.width * frames_.samples;
    const std::span<float> stored(memory.hold<float>(count), static_cast<size_t>(count));
    for (int64_t frame = 0; frame < used_; ++frame) {
      frames_.read_next(stored.data());
      if (!modalities_.empty()) make_grey_levels(stored, modalities_[frame]);
      with_type_of(shape.depth,
                   [&]<class T>(T) { place(stored, reinterpret_cast<T*>(pixels) + (frame * shape.channels / used_)); });
    }
    return {{pixels, shape}};
  }

  int64_t count_pages() override { return frames_.count; }

 private:
  void read_palette() {
    for (Uint16 colour = 0; colour < 3; ++colour) {
      const auto of_colour = [&](const DcmTagKey& red) { return DcmTagKey(red.getGroup(), red.getElement() + colour); };
      palette_.emplace_back(file_.attributes(), of_colour(DCM_RedPaletteColorLookupTableDescriptor),
                            of_colour(DCM_RedPaletteColorLookupTableData), frames_);
    }
    // As in a TIFF, some writers say 16 bits and fill 8, or the reverse.
    const auto is_wide = [](const LookupTable& table) { return std::ranges::max(table.entries) > 255; };
    palette_shift_ = std::ranges::any_of(palette_, is_wide) ? 8 : 0;
  }

  // The first of the file's windows. The standard's linear one ends a level early.
  void read_window() {
    DcmItem& group = file_.group_of(0, DCM_FrameVOILUTSequence);
    const std::optional<double> centre = dicom_number(group, DCM_WindowCenter);
    const std::optional<double> width = dicom_number(group, DCM_WindowWidth);
    if (!centre || !width || *width <= 0) return;
    const std::string function = dicom_text(group, DCM_VOILUTFunction);
    const double early = (function.empty() || function == "LINEAR") && *width > 1 ? 1 : 0;
    const double low = gain_ * modalities_[0].upright(*centre - (*width / 2));
    const double high = gain_ * modalities_[0].upright(*centre + (*width / 2) - early);
    if (low != high && std::isfinite(high - low)) window = {std::min(low, high), std::max(low, high)};
  }

  // For `fill` to replace it, padding needs one mark in all frames.
  void read_padding(bool is_filled) {
    const std::optional<double> value = dicom_number(file_.attributes(), DCM_PixelPaddingValue);
    if (!value || frames_.is_float) return;
    const double one_end = frames_.as_stored(*value);
    const double other =
        frames_.as_stored(dicom_number(file_.attributes(), DCM_PixelPaddingRangeLimit).value_or(*value));
    padding_ = {std::min(one_end, other), std::max(one_end, other)};
    if (!is_filled || padding_->high < frames_.least() || padding_->low > frames_.most()) return;
    const float level = modalities_[0](std::clamp(one_end, frames_.least(), frames_.most()));
    no_data = shape.depth == Depth::kF32 ? NAN : std::round(gain_ * level);
  }

  // In place. Padding is meant to look black, and the usual fill of 0 would be water in a CT scan.
  void make_grey_levels(std::span<float> values, const Modality& modality) const {
    const auto is_padding = [&](float value) { return padding_ && value >= padding_->low && value <= padding_->high; };
    std::optional<float> darkest;
    for (size_t i = 0; padding_ && !no_data && i < values.size(); ++i) {
      if (!is_padding(values[i])) darkest = std::min(darkest.value_or(HUGE_VALF), modality(values[i]));
    }
    for (float& value : values) {
      const bool is_replaced = is_padding(value);
      value = is_replaced && darkest ? *darkest : modality(value);
      if (shape.depth == Depth::kU8) value = static_cast<float>(std::round(value * gain_));
      if (is_replaced && no_data) value = static_cast<float>(*no_data);
    }
  }

  template <class T>
  void place(std::span<const float> values, T* out) const {
    const auto level = [&](float value) {
      return static_cast<T>(std::is_floating_point_v<T> ? value : std::clamp(value, 0.0F, white_of(shape.depth)));
    };
    for (size_t i = 0; i < values.size(); i += frames_.samples, out += shape.channels) {
      if (palette_.empty()) std::transform(&values[i], &values[i] + frames_.samples, out, level);
      for (size_t colour = 0; colour < palette_.size(); ++colour)
        out[colour] = static_cast<T>(palette_[colour](values[i]) >> palette_shift_);
    }
  }

  DicomFile file_;
  DicomFrames frames_;
  int64_t used_ = 1;                  // frames
  std::vector<Modality> modalities_;  // one for each, if they are grey
  std::vector<LookupTable> palette_;
  int palette_shift_ = 0;
  double gain_ = 1;                    // that stretches fewer than 8 bits of grey
  std::optional<ValueRange> padding_;  // of stored values
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& rules) {
  core::prepare_dicom();
  return new core::Dicom(bytes, rules);
}

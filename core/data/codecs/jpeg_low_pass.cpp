#include "core/data/codecs/jpeg_low_pass.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <tuple>

#include "core/data/codecs/jpeg_entropy.hpp"

// It needs <cstdio> before it.
#include <jpeglib.h>

namespace core {
namespace {

bool suits_low_pass(const jpeg_decompress_struct& header) {
  if (header.progressive_mode != 0 || header.arith_code != 0 || header.comps_in_scan != header.num_components ||
      header.data_precision != 8 || header.Ss != 0 || header.Se != 63)
    return false;
  if (header.num_components == 1) return true;
  const auto fits = [&](int component, int most) {
    const jpeg_component_info& info = header.comp_info[component];
    return header.cur_comp_info[component] == &info && info.h_samp_factor <= most && info.v_samp_factor <= most;
  };
  return header.jpeg_color_space == JCS_YCbCr && fits(0, 2) && fits(1, 1) && fits(2, 1);
}

// The mean of one of the transform's cosines over one of `side` equal parts of a block.
float mean_of_cosine(int frequency, int part, int side) {
  const int pixels = 8 / side;
  double sum = 0;
  for (int x = part * pixels; x < (part + 1) * pixels; ++x)
    sum += std::cos(((2 * x) + 1) * frequency * std::numbers::pi / 16);
  return static_cast<float>(sum / pixels * (frequency == 0 ? std::sqrt(0.125) : 0.5));
}

// From the coefficient `at` to the end of its block. False for a code that the table lacks.
[[gnu::always_inline]] inline bool skip_rest_of_block(JpegBits& bits, const HuffmanTable& table, unsigned at) {
  using Skip = HuffmanTable::Skip;
  while (at < 64) {
    const Skip skip = table.skip_at(bits.word());
    bits.refill();
    const unsigned next = at + skip.coefficients;
    if (next < 64) [[likely]] {
      bits.drop(skip.bits);
      at = next;
      continue;
    }
    if (next - Skip::kEndsBlock < 64) {
      bits.drop(skip.bits);
      break;
    }
    // A full block has no end code, so near its end what follows may belong to the next.
    const auto [length, symbol] = table.code_at(bits.word());
    if (length == 0) return false;
    bits.drop(length + (symbol % 16));
    at += symbol % 16 == 0 && symbol != 0xf0 ? 64 : (symbol / 16) + 1;
  }
  return true;
}

// One of Y, Cb and Cr. Each block becomes kSide x kSide values.
template <int kSide>
struct LowPassComponent {
  static constexpr unsigned kNeeded = coefficients_needed(8 / kSide);
  using Block = std::array<float, size_t{kSide} * kSide>;

  bool set_up(const jpeg_decompress_struct& header, const jpeg_component_info& info) {
    const auto build = [](HuffmanTable& table, JHUFF_TBL* const* all, int number) {
      return number >= 0 && number < NUM_HUFF_TBLS && all[number] != nullptr &&
             table.build(std::span<const uint8_t, 16>(all[number]->bits + 1, 16), all[number]->huffval);
    };
    if (!build(dc, header.dc_huff_tbl_ptrs, info.dc_tbl_no) || !build(ac, header.ac_huff_tbl_ptrs, info.ac_tbl_no) ||
        info.quant_tbl_no < 0 || info.quant_tbl_no >= NUM_QUANT_TBLS ||
        header.quant_tbl_ptrs[info.quant_tbl_no] == nullptr)
      return false;
    ac.build_skips();
    for (size_t at = 0; at < kNeeded; ++at) {
      const auto step = static_cast<float>(header.quant_tbl_ptrs[info.quant_tbl_no]->quantval[kZigzag[at]]);
      for (int i = 0; i < kSide * kSide; ++i) {
        patterns[at][i] = step * mean_of_cosine(kZigzag[at] / 8, i / kSide, kSide) *
                          mean_of_cosine(kZigzag[at] % 8, i % kSide, kSide);
      }
    }
    if (header.num_components > 1) std::tie(across, down) = std::pair(info.h_samp_factor, info.v_samp_factor);
    return true;
  }

  // Without `out`, it only steps over the block. False if that is damaged.
  [[gnu::always_inline]] bool read_block(JpegBits& bits, float* out, int64_t stride) {
    bits.refill();
    const HuffmanTable::Code first = dc.code_at(bits.word());
    if (first.bits == 0 || first.symbol > 15) return false;
    bits.drop(first.bits);
    level += bits.take_value(first.symbol);
    unsigned at = 1;
    if (out != nullptr) {
      Block block;
      for (size_t i = 0; i < block.size(); ++i) block[i] = static_cast<float>(level) * patterns[0][i];
      while (at < kNeeded) {
        const auto [length, symbol] = ac.code_at(bits.word());
        if (length == 0) return false;
        bits.refill();
        bits.drop(length);
        at += symbol % 16 == 0 && symbol != 0xf0 ? 64 : symbol / 16;
        const auto value = static_cast<float>(bits.take_value(symbol % 16));
        const Block& pattern = patterns[std::min(at++, kNeeded)];
        for (size_t i = 0; i < block.size(); ++i) block[i] += value * pattern[i];
      }
      for (int64_t y = 0; y < kSide; ++y) std::copy_n(&block[y * kSide], kSide, out + (y * stride));
    }
    return skip_rest_of_block(bits, ac, at);
  }

  HuffmanTable dc;
  HuffmanTable ac;
  std::array<Block, kNeeded + 1> patterns{};  // what 1 of each coefficient adds; the last, for all others, is zero
  int64_t across = 1;                         // blocks in a unit, which JPEG calls an MCU
  int64_t down = 1;
  int64_t level = 0;          // the DC coefficient of the block before
  std::vector<float> values;  // of one row of units
};

uint8_t byte_of_level(float centred) {
  return static_cast<uint8_t>(std::min(std::max(centred + 128.5F, 0.0F), 255.0F));
}

// Each colour stands for kRepeat pixels. `planes` has room for three rows, and lets the sums be done in vectors.
template <int kRepeat>
void write_rgb_row(const float* luma, const float* blue, const float* red, int64_t width, uint8_t* __restrict planes,
                   uint8_t* __restrict out) {
  const int64_t pitch = width + kRepeat;
  for (int64_t i = 0; i < (width + kRepeat - 1) / kRepeat; ++i) {
    for (int64_t x = i * kRepeat; x < (i + 1) * kRepeat; ++x) {
      planes[x] = byte_of_level(luma[x] + (1.402F * red[i]));
      planes[pitch + x] = byte_of_level(luma[x] - (0.344136F * blue[i]) - (0.714136F * red[i]));
      planes[(2 * pitch) + x] = byte_of_level(luma[x] + (1.772F * blue[i]));
    }
  }
  for (int64_t x = 0; x < width; ++x) {
    for (int64_t channel = 0; channel < 3; ++channel) out[(3 * x) + channel] = planes[(channel * pitch) + x];
  }
}

template <int kSide>
class LowPassDecoder {
 public:
  LowPassDecoder(const jpeg_decompress_struct& header, const JpegScan& scan)
      : header_(header), scan_(scan), components_(header.num_components) {}

  std::optional<ImageRegion> decode(const Box& wanted, Buffer& buffer) {
    for (int i = 0; i < header_.num_components; ++i) {
      if (!components_[i].set_up(header_, header_.comp_info[i])) return std::nullopt;
    }
    const int64_t unit_width = 8 * components_[0].across;
    const int64_t unit_height = 8 * components_[0].down;
    units_across_ = parts(header_.image_width, unit_width);
    const int64_t all_units = units_across_ * parts(header_.image_height, unit_height);
    interval_ = header_.restart_interval != 0 ? header_.restart_interval : all_units;
    if (std::ssize(scan_.starts) != parts(all_units, interval_) + 1) return std::nullopt;
    units_ = {wanted.left / unit_width, wanted.top / unit_height};
    units_.width = parts(wanted.right(), unit_width) - units_.left;
    units_.height = parts(wanted.bottom(), unit_height) - units_.top;
    for (auto& component : components_) component.values.resize(stride_of(component) * component.down * kSide);

    const int64_t left = units_.left * unit_width;
    const int64_t top = units_.top * unit_height;
    shape_ = {parts(std::min<int64_t>(header_.image_height - top, units_.height * unit_height), kShrink),
              parts(std::min<int64_t>(header_.image_width - left, units_.width * unit_width), kShrink),
              header_.num_components};
    pixels_ = buffer.hold<uint8_t>(shape_.bytes());
    planes_.resize(3 * (shape_.width + 2));
    // Each restart interval can be read by itself, so those above the part are never looked at.
    const int64_t end = ((units_.bottom() - 1) * units_across_) + units_.right();
    for (int64_t number = ((units_.top * units_across_) + units_.left) / interval_; number * interval_ < end;
         ++number) {
      if (!read_interval(number, std::min(end, (number + 1) * interval_))) return std::nullopt;
    }
    return ImageRegion{{pixels_, shape_}, left, top, kShrink};
  }

 private:
  static constexpr int64_t kShrink = 8 / kSide;

  static int64_t parts(int64_t length, int64_t part) { return (length + part - 1) / part; }
  int64_t stride_of(const LowPassComponent<kSide>& component) const { return units_.width * component.across * kSide; }

  bool read_interval(int64_t number, int64_t end) {
    JpegBits bits(scan_.bytes + scan_.starts[number]);
    const uint8_t* const last = scan_.bytes + scan_.starts[number + 1];
    for (auto& component : components_) component.level = 0;
    int64_t row = (number * interval_ / units_across_) - units_.top;
    int64_t column = (number * interval_ % units_across_) - units_.left;
    for (int64_t unit = number * interval_; unit < end; ++unit) {
      const bool is_wanted = row >= 0 && column >= 0 && column < units_.width;
      for (auto& component : components_) {
        const int64_t stride = stride_of(component);
        for (int64_t y = 0; y < component.down; ++y) {
          for (int64_t x = column * component.across; x < (column + 1) * component.across; ++x) {
            float* const out = is_wanted ? &component.values[((y * stride) + x) * kSide] : nullptr;
            if (!component.read_block(bits, out, stride) || bits.end_of_read() > last) return false;
          }
        }
      }
      if (++column == units_.width && row >= 0) write_rows(row);
      if (column + units_.left < units_across_) continue;
      column = -units_.left;
      ++row;
    }
    return true;
  }

  [[gnu::noinline]] void write_rows(int64_t row_of_units) {
    const LowPassComponent<kSide>& luma = components_[0];
    const int64_t first = row_of_units * luma.down * kSide;
    for (int64_t y = 0; y < std::min(luma.down * kSide, shape_.height - first); ++y) {
      const float* const levels = &luma.values[y * stride_of(luma)];
      uint8_t* const out = pixels_ + ((first + y) * shape_.row_bytes());
      if (shape_.channels == 1) {
        std::transform(levels, levels + shape_.width, out, byte_of_level);
        continue;
      }
      const int64_t at = y / luma.down * stride_of(components_[1]);
      (luma.across == 1 ? write_rgb_row<1> : write_rgb_row<2>)(levels, &components_[1].values[at],
                                                               &components_[2].values[at], shape_.width, planes_.data(),
                                                               out);
    }
  }

  const jpeg_decompress_struct& header_;
  const JpegScan& scan_;
  std::vector<LowPassComponent<kSide>> components_;
  int64_t units_across_ = 0;
  int64_t interval_ = 0;
  Box units_;  // that are wanted
  ImageShape shape_;
  uint8_t* pixels_ = nullptr;
  std::vector<uint8_t> planes_;
};

}  // namespace

std::optional<ImageRegion> decode_low_pass(const jpeg_decompress_struct& header, std::string_view scan,
                                           const Box& wanted, int64_t shrink, Buffer& buffer) {
  if (!suits_low_pass(header)) return std::nullopt;
  thread_local Buffer scan_memory;
  const std::optional<JpegScan> plain = unstuff_scan(scan, scan_memory);
  if (!plain) return std::nullopt;
  if (shrink == 2) return LowPassDecoder<4>(header, *plain).decode(wanted, buffer);
  if (shrink == 4) return LowPassDecoder<2>(header, *plain).decode(wanted, buffer);
  return LowPassDecoder<1>(header, *plain).decode(wanted, buffer);
}

}  // namespace core

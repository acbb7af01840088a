// Reads 1 to 32 bits, palettes, bit fields and both run-length codes. No small library gives the pixels that runs were
// trained on: stb_image has no run lengths, and Wuffs widens 5 and 6 bits by repeating them where this rounds.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {
namespace {

constexpr uint64_t kFileHeader = 14;
constexpr uint64_t kMasksAt = 54;
constexpr uint32_t kOldestHeader = 12;
constexpr uint32_t kHeaderWithAlphaMask = 56;

enum Compression : uint32_t { kNone = 0, kRuns8 = 1, kRuns4 = 2, kFields = 3, kFieldsWithAlpha = 6 };

uint8_t field_of(uint32_t pixel, uint32_t mask) {
  if (mask == 0) return 0;
  const uint64_t most = mask >> std::countr_zero(mask);
  return static_cast<uint8_t>(((uint64_t{(pixel & mask) >> std::countr_zero(mask)} * 255) + (most / 2)) / most);
}

class Bmp : public Decoder {
 public:
  explicit Bmp(std::string_view bytes) {
    const auto header = number_at<uint32_t>(bytes, kFileHeader);
    const auto start = number_at<uint32_t>(bytes, 10);
    if (!lies_within(bytes, kFileHeader, header) || start > bytes.size()) throw BadImage(kCutOff);
    const bool is_old = header == kOldestHeader;
    const int64_t height = is_old ? number_at<uint16_t>(bytes, 20) : number_at<int32_t>(bytes, 22);
    shape = {std::abs(height), is_old ? number_at<uint16_t>(bytes, 18) : number_at<int32_t>(bytes, 18), 3};
    check_limits(shape);
    is_top_down_ = height < 0;
    bits_ = number_at<uint16_t>(bytes, is_old ? 24 : 28);
    compression_ = is_old ? kNone : static_cast<Compression>(number_at<uint32_t>(bytes, 30));
    if (!is_known_kind()) throw BadImage("is a BMP of an unknown depth or compression");
    stride_ = ((shape.width * bits_) + 31) / 32 * 4;
    data_ = bytes.substr(start);
    if (!has_runs() && !lies_within(data_, (shape.height - 1) * stride_, ((shape.width * bits_) + 7) / 8))
      throw BadImage(kCutOff);
    if (bits_ <= 8) read_palette(bytes.substr(0, start), kFileHeader + header, is_old ? 3 : 4);
    if (bits_ == 16) masks_ = {0x7c00, 0x03e0, 0x001f, 0};
    if (compression_ == kFields || compression_ == kFieldsWithAlpha) {
      const size_t count = header >= kHeaderWithAlphaMask || compression_ == kFieldsWithAlpha ? 4 : 3;
      for (size_t i = 0; i < count; ++i) masks_[i] = number_at<uint32_t>(bytes, kMasksAt + (4 * i));
    }
    has_alpha = masks_[3] != 0;
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    const int64_t channels = shape_with_alpha().channels;
    auto* const pixels = buffer.hold<uint8_t>(shape.height * shape.width * channels);
    if (has_runs()) {
      decode_runs(pixels);
    } else {
      for (int64_t y = 0; y < shape.height; ++y) decode_row(data_.substr(y * stride_), row_of(pixels, y, channels));
    }
    return {{pixels, shape_with_alpha()}};
  }

 private:
  bool has_runs() const { return compression_ == kRuns8 || compression_ == kRuns4; }

  bool is_known_kind() const {
    switch (compression_) {
      case kNone: return bits_ == 24 || (bits_ <= 32 && std::has_single_bit(static_cast<unsigned>(bits_)));
      case kRuns8: return bits_ == 8;
      case kRuns4: return bits_ == 4;
      case kFields:
      case kFieldsWithAlpha: return bits_ == 16 || bits_ == 32;
    }
    return false;
  }

  // Colours that the file lacks are black.
  void read_palette(std::string_view headers, uint64_t at, uint64_t entry_bytes) {
    for (size_t i = 0; i < (size_t{1} << bits_); ++i) {
      for (size_t channel = 0; channel < 3; ++channel)
        palette_[i][channel] = number_at<uint8_t>(headers, at + (i * entry_bytes) + 2 - channel);
    }
    if (std::ranges::all_of(palette_, [](const auto& rgb) { return rgb[0] == rgb[1] && rgb[1] == rgb[2]; }))
      shape.channels = 1;
  }

  uint8_t* row_of(uint8_t* pixels, int64_t y, int64_t channels) const {
    return pixels + ((is_top_down_ ? y : shape.height - 1 - y) * shape.width * channels);
  }

  // Of palette indices that are packed from each byte's high bits down.
  uint8_t index_at(std::string_view packed, int64_t x) const {
    return static_cast<uint8_t>(static_cast<uint8_t>(packed[x * bits_ / 8] << (x * bits_ % 8)) >> (8 - bits_));
  }

  void paint(uint8_t* row, int64_t x, uint8_t index) const {
    std::copy_n(palette_[index].begin(), shape.channels, row + (x * shape.channels));
  }

  void decode_row(std::string_view row, uint8_t* out) const {
    for (int64_t x = 0; x < shape.width; ++x) {
      if (bits_ <= 8) {
        paint(out, x, index_at(row, x));
      } else if (bits_ == 24) {
        std::reverse_copy(row.data() + (3 * x), row.data() + (3 * x) + 3, out + (3 * x));
      } else {
        const uint32_t pixel = bits_ == 16 ? number_at<uint16_t>(row, 2 * x) : number_at<uint32_t>(row, 4 * x);
        for (size_t channel = 0; channel < (has_alpha ? 4U : 3U); ++channel) *out++ = field_of(pixel, masks_[channel]);
      }
    }
  }

  // Pixels that the runs pass over are black.
  void decode_runs(uint8_t* pixels) const {
    enum Escape { kEndOfRow, kEndOfImage, kMove };
    std::memset(pixels, 0, static_cast<size_t>(shape.bytes()));
    std::string_view rest = data_;
    const auto take = [&](size_t count) {
      if (count > rest.size()) throw BadImage(kCutOff);
      return std::exchange(rest, rest.substr(count)).substr(0, count);
    };
    for (int64_t x = 0, y = 0; y < shape.height;) {
      const auto run = static_cast<uint8_t>(take(1)[0]);
      const std::string_view value = take(1);
      const auto code = static_cast<uint8_t>(value[0]);
      if (run == 0 && code == kEndOfImage) return;
      if (run == 0 && code == kEndOfRow) {
        x = 0;
        ++y;
      } else if (run == 0 && code == kMove) {
        x += static_cast<uint8_t>(take(1)[0]);
        y += static_cast<uint8_t>(take(1)[0]);
      } else {
        const std::string_view literal = run == 0 ? take(static_cast<size_t>(((code * bits_) + 15) / 16 * 2)) : "";
        for (int64_t i = 0; i < (run == 0 ? code : run) && x < shape.width; ++i, ++x)
          paint(row_of(pixels, y, shape.channels), x,
                run == 0 ? index_at(literal, i) : index_at(value, i % (8 / bits_)));
      }
    }
  }

  std::string_view data_;
  int64_t bits_ = 0;
  int64_t stride_ = 0;
  Compression compression_ = kNone;
  bool is_top_down_ = false;
  std::array<uint32_t, 4> masks_ = {0xff0000, 0xff00, 0xff, 0};
  std::array<std::array<uint8_t, 3>, 256> palette_{};
};

}  // namespace

std::unique_ptr<Decoder> open_bmp(std::string_view bytes) { return std::make_unique<Bmp>(bytes); }

}  // namespace core

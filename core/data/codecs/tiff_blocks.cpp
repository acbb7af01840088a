#include "core/data/codecs/tiff_blocks.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

void fill_absent_row(void* row, int64_t count, Depth depth, double value) {
  const bool fits = depth == Depth::kF32 || (value >= 0 && value <= white_of(depth));
  with_type_of(depth, [&]<class T>(T) {
    std::fill_n(static_cast<T*>(row), count, static_cast<T>(fits ? nearest_float(value) : 0));
  });
}

template <class Size>
void spread_block_row(const char* from, int64_t width, Size from_pixel, char* to, int64_t to_pixel) {
  for (int64_t x = 0; x < width; ++x) std::memcpy(to + (x * to_pixel), from + (x * from_pixel), from_pixel);
}

// A pixel that is written to may have more channels than one that is read. A copy of a known size is no call.
void put_block_row(const char* from, int64_t width, int64_t from_pixel, char* to, int64_t to_pixel) {
  if (from_pixel == to_pixel) return spread_block_row(from, 1, width * from_pixel, to, 0);
  switch (from_pixel) {
    case 1: return spread_block_row(from, width, std::integral_constant<int64_t, 1>(), to, to_pixel);
    case 2: return spread_block_row(from, width, std::integral_constant<int64_t, 2>(), to, to_pixel);
    case 4: return spread_block_row(from, width, std::integral_constant<int64_t, 4>(), to, to_pixel);
    default: return spread_block_row(from, width, from_pixel, to, to_pixel);
  }
}

// A strip is taken as a tile that is as wide as the image.
Box stored_tiff_block(const TiffFile& file) {
  if (TIFFIsTiled(file.get()) != 0)
    return {0, 0, file.field<uint32_t>(TIFFTAG_TILEWIDTH), file.field<uint32_t>(TIFFTAG_TILELENGTH)};
  return {0, 0, file.field<uint32_t>(TIFFTAG_IMAGEWIDTH),
          std::min(file.field<uint32_t>(TIFFTAG_IMAGELENGTH), file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP))};
}

// Eight pixels fill whole bytes, whatever their bits.
constexpr int64_t kPixelsInWholeBytes = 8;

// A block holds all samples of its pixels, or just one.
class TiffBlockReader {
 public:
  TiffBlockReader(const TiffFile& file, const TiffSample& sample, double absent, const TiffTarget& target)
      : file_(file), sample_(sample), absent_(absent), target_(target) {
    const int64_t samples = file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    planes_ = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples : 1;
    const Box block = stored_tiff_block(file);
    block_ = {block.height, block.width, samples / planes_, target.shape.depth};
    is_in_place_ = file.is_plain() && (target.shape.width < page_width_ || target.shape.height < page_height_);
    check_limits(
        {is_in_place_ ? std::min<int64_t>(1, block.height) : block.height, block.width, block_.channels, block_.depth});
    pitch_ = ((block_.width * block_.channels * sample.bits) + 7) / 8;
  }

  void read() {
    const Box part{target_.left, target_.top, target_.shape.width, target_.shape.height};
    const int64_t across = (page_width_ + block_.width - 1) / block_.width;
    const int64_t down = (page_height_ + block_.height - 1) / block_.height;
    for (int64_t plane = 0; plane < planes_; ++plane) {
      if (block_.channels == 1 && !target_.bands.empty() &&
          std::ranges::count(target_.bands, target_.first_channel + plane) == 0)
        continue;
      for (int64_t row = part.top / block_.height; row * block_.height < part.bottom(); ++row) {
        for (int64_t column = part.left / block_.width; column * block_.width < part.right(); ++column) {
          const int64_t left = std::max(part.left, column * block_.width);
          const int64_t top = std::max(part.top, row * block_.height);
          copy_block(static_cast<uint32_t>((((plane * down) + row) * across) + column), plane,
                     {left, top, std::min(part.right(), (column + 1) * block_.width) - left,
                      std::min(part.bottom(), (row + 1) * block_.height) - top});
        }
      }
    }
  }

 private:
  // At least its first `rows`.
  const char* samples_of(uint32_t number, int64_t rows) {
    if (is_in_place_) {
      const std::string_view stored = file_.stored_block(number);
      if (std::ssize(stored) / pitch_ < rows) throw BadImage(kCutOff);
      return stored.data();
    }
    char* const stored = block_memory_.hold(block_.height * pitch_);
    const auto decode = TIFFIsTiled(file_.get()) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    if (decode(file_.get(), number, stored, block_.height * pitch_) < rows * pitch_) file_.fail();
    return stored;
  }

  // `box` lies within the block, and is in pixels of the page.
  void copy_block(uint32_t number, int64_t plane, const Box& box) {
    const ImageShape& whole = target_.shape;
    const int64_t first_row = box.top % block_.height;
    const int64_t spare = box.left % block_.width % kPixelsInWholeBytes;
    const int64_t skipped_bytes = ((box.left % block_.width) - spare) * block_.channels * sample_.bits / 8;
    const int64_t count = (spare + box.width) * block_.channels;
    char* const unpacked = row_memory_.hold(count * static_cast<int64_t>(whole.depth));
    const char* const stored = file_.is_left_out(number) ? nullptr : samples_of(number, first_row + box.height);
    if (stored == nullptr) fill_absent_row(unpacked, count, whole.depth, absent_);
    char* const corner = target_.pixels + ((box.top - target_.top) * whole.row_bytes()) +
                         ((box.left - target_.left) * whole.pixel_bytes()) +
                         ((target_.first_channel + plane) * static_cast<int64_t>(whole.depth));
    for (int64_t y = 0; y < box.height; ++y) {
      const char* row = stored == nullptr ? unpacked : stored + ((first_row + y) * pitch_) + skipped_bytes;
      if (stored != nullptr && !sample_.is_ready()) sample_.unpack(std::exchange(row, unpacked), count, unpacked);
      put_block_row(row + (spare * block_.pixel_bytes()), box.width, block_.pixel_bytes(),
                    corner + (y * whole.row_bytes()), whole.pixel_bytes());
    }
  }

  const TiffFile& file_;
  const TiffSample& sample_;
  double absent_;
  const TiffTarget& target_;
  int64_t page_width_ = file_.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  int64_t page_height_ = file_.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  int64_t planes_;
  ImageShape block_;
  bool is_in_place_;  // the samples are taken from where they lie, so the rest of their block is never touched
  int64_t pitch_;
  Buffer block_memory_;
  Buffer row_memory_;
};

}  // namespace

void read_tiff_blocks(const TiffFile& file, const TiffSample& sample, double absent, const TiffTarget& target) {
  TiffBlockReader(file, sample, absent, target).read();
}

Box tiff_block(const TiffFile& file) {
  return file.is_plain() ? Box{0, 0, kPixelsInWholeBytes, 1} : stored_tiff_block(file);
}

}  // namespace core

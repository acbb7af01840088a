#include "core/data/codecs/tiff_blocks.hpp"

#include <algorithm>
#include <cstring>

#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

void fill_absent_row(void* row, int64_t count, Depth depth, double value) {
  const bool fits = depth == Depth::kF32 || (value >= 0 && value <= white_of(depth));
  with_type_of(depth, [&]<class T>(T) {
    std::fill_n(static_cast<T*>(row), count, static_cast<T>(fits ? nearest_float(value) : 0));
  });
}

// A pixel that is written to may have more channels than one that is read.
void put_block_row(const char* from, int64_t width, int64_t from_pixel, char* to, int64_t to_pixel) {
  const int64_t run = from_pixel == to_pixel ? width : 1;
  for (int64_t x = 0; x < width; x += run)
    std::memcpy(to + (x * to_pixel), from + (x * from_pixel), static_cast<size_t>(run * from_pixel));
}

}  // namespace

// A strip is taken as a tile that is as wide as the image. A tile holds all samples of its pixels, or just one.
void read_tiff_blocks(const TiffFile& file, const TiffSample& sample, double absent, const ImageShape& whole,
                      int64_t first_channel, char* pixels) {
  const bool is_tiled = TIFFIsTiled(file.get()) != 0;
  const int64_t samples = file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const int64_t planes = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples : 1;
  const ImageShape tile{is_tiled ? file.field<uint32_t>(TIFFTAG_TILELENGTH)
                                 : std::min<int64_t>(whole.height, file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP)),
                        is_tiled ? file.field<uint32_t>(TIFFTAG_TILEWIDTH) : whole.width, samples / planes,
                        whole.depth};
  check_limits(tile);
  const int64_t pitch = ((tile.width * tile.channels * sample.bits) + 7) / 8;
  Buffer tile_memory;
  Buffer row_memory;
  char* const stored = tile_memory.hold(tile.height * pitch);
  char* const unpacked = row_memory.hold(tile.row_bytes());
  const auto read_block = [&](uint32_t number, const Box& box, char* corner) {
    const bool is_left_out = file.is_left_out(number);
    const auto read = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    if (is_left_out) {
      fill_absent_row(unpacked, box.width * tile.channels, tile.depth, absent);
    } else if (read(file.get(), number, stored, tile.height * pitch) < box.height * pitch) {
      file.fail();
    }
    for (int64_t y = 0; y < box.height; ++y) {
      const char* const row = stored + (y * pitch);
      if (!is_left_out && !sample.is_ready()) sample.unpack(row, box.width * tile.channels, unpacked);
      put_block_row(!is_left_out && sample.is_ready() ? row : unpacked, box.width, tile.pixel_bytes(),
                    corner + (y * whole.row_bytes()), whole.pixel_bytes());
    }
  };
  uint32_t number = 0;
  for (int64_t channel = first_channel; channel < first_channel + planes; ++channel) {
    for (int64_t top = 0; top < whole.height; top += tile.height) {
      for (int64_t left = 0; left < whole.width; left += tile.width) {
        read_block(number++,
                   {left, top, std::min(tile.width, whole.width - left), std::min(tile.height, whole.height - top)},
                   pixels + (top * whole.row_bytes()) + (left * whole.pixel_bytes()) +
                       (channel * static_cast<int64_t>(whole.depth)));
      }
    }
  }
}

}  // namespace core

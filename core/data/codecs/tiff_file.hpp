// libtiff on bytes in memory. All of it throws BadImage.
#pragma once

#include <tiffio.h>

#include <array>
#include <vector>

#include "core/data/image.hpp"

namespace core {

// It is open at one page, at first the first.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return file_.get(); }

  // With libtiff's last complaint.
  [[noreturn]] void fail() const;

  // Its default, or else zero, if the page lacks it.
  template <class T>
  T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  // Empty if the page lacks it. It is for the tags that TIFF itself does not define.
  std::string_view private_text(uint32_t tag) const;

  // A strip or a tile that was never written, as GDAL leaves out those without data.
  bool is_left_out(uint32_t block) const { return TIFFGetStrileOffset(get(), block) == 0; }

  // Whether the page's samples lie in the file just as libtiff would give them.
  bool is_plain() const;

  // A strip or a tile, not yet decoded. It fails if that is cut off.
  std::string_view stored_block(uint32_t block) const;
  uint32_t count_blocks() const { return (TIFFIsTiled(get()) != 0 ? TIFFNumberOfTiles : TIFFNumberOfStrips)(get()); }

  struct PageList {
    std::vector<uint64_t> places;
    bool is_whole = true;  // or else damage ended the search
  };

  // This page and the later ones of its size, but for masks and thumbnails. It stops once it is past the limit of
  // channels, and leaves the file at any page.
  PageList find_pages();
  void turn_to(uint64_t place);

 private:
  static int keep_message(TIFF* file, void* self, const char* module, const char* format, va_list values);
  static tmsize_t read(thandle_t self, void* out, tmsize_t count);
  static toff_t seek(thandle_t self, toff_t offset, int whence);

  std::string_view bytes_;
  uint64_t at_ = 0;
  bool is_cut_off_ = false;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, TIFFClose};
};

}  // namespace core

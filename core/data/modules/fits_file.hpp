// CFITSIO on bytes in memory, which may be gzipped. All of it throws BadImage.
#pragma once

#include <fitsio.h>

#include <mutex>
#include <vector>

#include "core/data/image.hpp"

namespace core {

// A header and data unit that holds an image.
struct FitsImage {
  int number = 0;                 // the primary one is 1
  ImageShape shape{};             // all axes beyond the second make up its channels
  std::vector<int64_t> axes{};    // the width first
  std::vector<int64_t> tile{};    // its length along each axis, if the image is compressed
  bool is_float = false;          // as it is stored
  std::optional<double> blank{};  // in physical units
  Box block{0, 0, 1, 1};          // the pixels that are unpacked together
};

class FitsFile {
 public:
  explicit FitsFile(std::string_view bytes);
  FitsFile(const FitsFile&) = delete;
  FitsFile& operator=(const FitsFile&) = delete;

  // The first after the unit `number` that has two axes or more, and is all there.
  std::optional<FitsImage> image_after(int number);

  // The pixels `box` of one channel, in physical units. Undefined ones become `missing`.
  void read(const FitsImage& image, int64_t channel, const Box& box, double missing, double* out);

  // Whether the file goes on after the last unit that could be read.
  bool has_unread_end() const { return has_unread_end_; }

 private:
  struct Close {
    void operator()(fitsfile* file) const;
  };

  std::optional<double> number_of(const std::string& keyword) const;
  FitsImage describe(int number) const;
  void check_is_whole() const;

  std::unique_lock<std::recursive_mutex> turn_;  // held where the library was built without threads in mind
  std::string copy_;
  void* start_ = nullptr;  // CFITSIO keeps the addresses of these two
  size_t padded_size_ = 0;
  int64_t size_ = 0;
  bool is_gzipped_ = false;
  bool has_unread_end_ = false;
  std::unique_ptr<fitsfile, Close> file_;
};

// Throws unless it is zero.
void check_fits(int status);

}  // namespace core

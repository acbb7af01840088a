#include "core/data/modules/fits_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/data/modules/fits_tiles.hpp"
#include "core/data/modules/module.hpp"
#include "core/data/sources/gzip.hpp"

namespace core {
namespace {

constexpr size_t kFitsBlock = 2880;
constexpr int kMostFitsAxes = 6;  // that a compressed image can have
constexpr int kMostFitsUnits = 8 * kMaxChannels;

std::string unpacked(std::string_view bytes) {
  try {
    std::string whole = gunzip(bytes, kMaxImageBytes + 1);
    if (std::ssize(whole) <= kMaxImageBytes) return whole;
  } catch (const GzipError& error) {
    throw BadImage(error.what());
  }
  throw BadImage(fmt::format("unpacks to more than the limit of {} bytes", kMaxImageBytes));
}

}  // namespace

void check_fits(int status) {
  if (status == 0) return;
  if (status == END_OF_FILE || status == NO_END || status == READ_ERROR) throw BadImage(kCutOff);
  std::array<char, FLEN_STATUS> text{};
  fits_get_errstatus(status, text.data());
  fail_to_decode("a FITS file", text.data());
}

void FitsFile::Close::operator()(fitsfile* file) const {
  int ignored = 0;
  fits_close_file(file, &ignored);
}

FitsFile::FitsFile(std::string_view bytes) {
  static std::recursive_mutex one_at_a_time;
  if (fits_is_reentrant() == 0) turn_ = std::unique_lock(one_at_a_time);
  is_gzipped_ = is_gzip(bytes);
  if (is_gzipped_) bytes = copy_ = unpacked(bytes);
  size_ = std::ssize(bytes);
  // Some writers leave out the padding of the last block, and CFITSIO reads whole ones.
  if (const size_t rest = bytes.size() % kFitsBlock; rest != 0) {
    if (copy_.empty()) copy_ = bytes;
    bytes = copy_.append(kFitsBlock - rest, '\0');
  }
  start_ = const_cast<char*>(bytes.data());
  padded_size_ = bytes.size();
  fitsfile* file = nullptr;
  int status = 0;
  fits_open_memfile(&file, "image", READONLY, &start_, &padded_size_, 0, nullptr, &status);
  if (status != 0 && padded_size_ <= kFitsBlock) throw BadImage(kCutOff);
  check_fits(status);
  file_.reset(file);
}

std::optional<double> FitsFile::number_of(const std::string& keyword) const {
  double value = 0;
  int status = 0;
  fits_read_key(file_.get(), TDOUBLE, keyword.c_str(), &value, nullptr, &status);
  return status == 0 ? std::optional(value) : std::nullopt;
}

std::optional<FitsImage> FitsFile::image_after(int number) {
  for (int type = 0; ++number <= kMostFitsUnits;) {
    int status = 0;
    LONGLONG start = 0;
    LONGLONG end = 0;
    if (number > 1) {
      fits_movabs_hdu(file_.get(), number - 1, &type, &status);
      fits_get_hduaddrll(file_.get(), nullptr, &start, &end, &status);
      has_unread_end_ = status != 0 || start > size_;
      if (status != 0 || end < 0 || end >= size_) return std::nullopt;
      check_tiling({static_cast<const char*>(start_) + end, static_cast<size_t>(size_ - end)});
    }
    if (fits_movabs_hdu(file_.get(), number, &type, &status) != 0) {
      has_unread_end_ = status != END_OF_FILE || static_cast<const char*>(start_)[end] == 'X';
      return std::nullopt;
    }
    int axes = 0;
    if (type != IMAGE_HDU || fits_get_img_dim(file_.get(), &axes, &status) != 0 || axes < 2) continue;
    if (axes > kMostFitsAxes) throw BadImage(fmt::format("has {} axes, past the limit of {}", axes, kMostFitsAxes));
    FitsImage image = describe(number);
    if (std::ranges::count(image.axes, 0) > 0) continue;
    check_is_whole();
    return image;
  }
  return std::nullopt;
}

FitsImage FitsFile::describe(int number) const {
  std::array<LONGLONG, kMostFitsAxes> lengths{};
  int stored = 0;
  int axes = 0;
  int status = 0;
  check_fits(fits_get_img_paramll(file_.get(), kMostFitsAxes, &stored, &axes, lengths.data(), &status));
  FitsImage image{
      number, {lengths[1], lengths[0], 1, Depth::kF32}, {lengths.begin(), lengths.begin() + axes}, {}, stored < 0};
  for (int axis = 2; axis < axes; ++axis) {
    const auto length = std::clamp<int64_t>(lengths[axis], 0, kMaxImageBytes);
    image.shape.channels = std::min(kMaxImageBytes, image.shape.channels * length);
  }
  const double scale = number_of("BSCALE").value_or(1);
  const double zero = number_of("BZERO").value_or(0);
  if (stored == BYTE_IMG && scale == 1 && zero == 0) image.shape.depth = Depth::kU8;
  if (stored == SHORT_IMG && scale == 1 && zero == 32768) image.shape.depth = Depth::kU16;
  const std::optional<double> blank = number_of("BLANK") ? number_of("BLANK") : number_of("ZBLANK");
  if (blank && !image.is_float) image.blank = (*blank * scale) + zero;
  if (fits_is_compressed_image(file_.get(), &status) != 0) {
    for (int axis = 0; axis < axes; ++axis) {
      const double usual = axis == 0 ? static_cast<double>(lengths[0]) : 1;
      const double stated = number_of(fmt::format("ZTILE{}", axis + 1)).value_or(usual);
      image.tile.push_back(static_cast<int64_t>(std::clamp<double>(stated, 1, std::max<double>(1, lengths[axis]))));
    }
    image.block = {0, 0, image.tile[0], image.tile[1]};
  }
  if (is_gzipped_) image.block = {0, 0, lengths[0], lengths[1]};
  return image;
}

// By the keywords that any unit has, since a compressed image is stored as a table.
void FitsFile::check_is_whole() const {
  LONGLONG start = 0;
  int status = 0;
  check_fits(fits_get_hduaddrll(file_.get(), nullptr, &start, nullptr, &status));
  double bytes = std::abs(number_of("BITPIX").value_or(0)) / 8;
  for (int axis = 1; axis <= std::min<double>(kMostFitsAxes, number_of("NAXIS").value_or(0)); ++axis)
    bytes *= number_of(fmt::format("NAXIS{}", axis)).value_or(0);
  if (bytes + number_of("PCOUNT").value_or(0) > static_cast<double>(size_ - start)) throw BadImage(kCutOff);
}

void FitsFile::read(const FitsImage& image, int64_t channel, const Box& box, double missing, double* out) {
  std::array<long, kMostFitsAxes> first = {box.left + 1, box.top + 1};
  std::array<long, kMostFitsAxes> last = {box.right(), box.bottom()};
  std::array<long, kMostFitsAxes> steps{};
  steps.fill(1);
  for (size_t axis = 2; axis < image.axes.size(); channel /= image.axes[axis++])
    first[axis] = last[axis] = (channel % image.axes[axis]) + 1;
  int status = 0;
  int has_missing = 0;
  check_fits(fits_movabs_hdu(file_.get(), image.number, nullptr, &status));
  if (!image.tile.empty()) check_tiles(file_.get(), image, first, last);
  check_fits(fits_read_subset(file_.get(), TDOUBLE, first.data(), last.data(), steps.data(), &missing, out,
                              &has_missing, &status));
}

}  // namespace core

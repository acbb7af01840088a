#include "core/data/codecs/tiff_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxImageBytes);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  file_.reset(TIFFClientOpenExt(
      "image", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, seek,
      [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); },
      nullptr, nullptr, options.get()));
  if (!file_ || is_cut_off_) fail();  // libtiff does without a tag that it cannot read, even a palette
}

void TiffFile::fail() const {
  throw BadImage(is_cut_off_ ? kCutOff : fmt::format("is a TIFF that cannot be decoded: {}", message_.data()));
}

// libtiff gives a count with a tag that it does not know, and none with a text that it does.
std::string_view TiffFile::private_text(uint32_t tag) const {
  const TIFFField* const known = TIFFFindField(get(), tag, TIFF_ASCII);
  const char* text = nullptr;
  if (known == nullptr) return {};
  if (TIFFFieldPassCount(known) == 0) return TIFFGetField(get(), tag, &text) != 0 && text != nullptr ? text : "";
  uint32_t count = 0;
  if (TIFFFieldReadCount(known) != TIFF_VARIABLE2 || TIFFGetField(get(), tag, &count, &text) == 0 || text == nullptr)
    return {};
  return {text, std::find(text, text + count, '\0')};
}

bool TiffFile::is_plain() const {
  return field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
         field<uint16_t>(TIFFTAG_FILLORDER) != FILLORDER_LSB2MSB &&
         (TIFFIsByteSwapped(get()) == 0 || field<uint16_t>(TIFFTAG_BITSPERSAMPLE) <= 8);
}

std::string_view TiffFile::stored_block(uint32_t block) const {
  const uint64_t at = TIFFGetStrileOffset(get(), block);
  const uint64_t count = TIFFGetStrileByteCount(get(), block);
  if (!lies_within(bytes_, at, count)) throw BadImage(kCutOff);
  return bytes_.substr(at, count);
}

TiffFile::PageList TiffFile::find_pages() {
  constexpr int kMostPagesRead = 8 * kMaxChannels;
  const auto size = [&] {
    return std::pair(field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH));
  };
  const auto first = size();
  PageList pages{{TIFFCurrentDirOffset(get())}};
  for (int i = 0; i < kMostPagesRead && std::ssize(pages.places) <= kMaxChannels && TIFFLastDirectory(get()) == 0;
       ++i) {
    pages.is_whole = TIFFReadDirectory(get()) != 0;
    if (!pages.is_whole) break;
    const bool is_image = (field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
    if (is_image && size() == first) pages.places.push_back(TIFFCurrentDirOffset(get()));
  }
  return pages;
}

void TiffFile::turn_to(uint64_t place) {
  if (TIFFSetSubDirectory(get(), place) == 0 || is_cut_off_) fail();
}

int TiffFile::keep_message(TIFF* /*file*/, void* self, const char* /*module*/, const char* format, va_list values) {
  auto& message = static_cast<TiffFile*>(self)->message_;
  std::vsnprintf(message.data(), message.size(), format, values);
  return 1;
}

tmsize_t TiffFile::read(thandle_t self, void* out, tmsize_t count) {
  TiffFile& tiff = *static_cast<TiffFile*>(self);
  const size_t copied = tiff.bytes_.copy(static_cast<char*>(out), static_cast<size_t>(count),
                                         std::min<size_t>(tiff.at_, tiff.bytes_.size()));
  tiff.at_ += copied;
  tiff.is_cut_off_ |= copied < static_cast<size_t>(count);
  return static_cast<tmsize_t>(copied);
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int whence) {
  TiffFile& tiff = *static_cast<TiffFile*>(self);
  return tiff.at_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tiff.at_ : tiff.bytes_.size());
}

}  // namespace core

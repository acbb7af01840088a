#include "core/data/codecs/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/base/install_paths.hpp"
#include "core/base/problems.hpp"
#include "core/base/shared_library.hpp"
#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/npy_array.hpp"
#include "core/data/sources/gzip.hpp"

namespace core {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, size_t at, std::string_view text) {
  return at <= bytes.size() && bytes.substr(at).starts_with(text);
}

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1a\n"); }
bool is_webp(std::string_view bytes) { return bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP"); }
bool is_gif(std::string_view bytes) { return bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a"); }
bool is_npy(std::string_view bytes) { return bytes.starts_with(kNpyMagic); }
bool is_dicom(std::string_view bytes) { return has_at(bytes, 128, "DICM"); }

// Two letters say little, so the size of the second header must be one that exists too.
bool is_bmp(std::string_view bytes) {
  const auto header = number_at<uint32_t>(bytes, 14);
  return bytes.starts_with("BM") && (header == 12 || (header >= 40 && header <= 124));
}

// DICOM leaves its first bytes free, and some writers put a TIFF's header there.
bool is_tiff(std::string_view bytes) {
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, bytes.substr(0, 4)) > 0 &&
         !is_dicom(bytes);
}

// The first box lists the brands that the file conforms to.
bool has_brand(std::string_view bytes, std::initializer_list<std::string_view> brands) {
  if (!has_at(bytes, 4, "ftyp")) return false;
  const std::string_view box = bytes.substr(0, std::min<size_t>(number_at<uint32_t>(bytes, 0, true), kSignatureBytes));
  for (size_t at = 8; at < box.size(); at += 4) {
    if (std::ranges::count(brands, box.substr(at, 4)) > 0) return true;
  }
  return false;
}

bool is_avif(std::string_view bytes) { return has_brand(bytes, {"avif", "avis"}); }
bool is_heic(std::string_view bytes) { return has_brand(bytes, {"heic", "heix", "heim", "heis", "mif1"}); }

bool is_jpeg2000(std::string_view bytes) {
  return bytes.starts_with("\0\0\0\x0cjP  \r\n\x87\n"sv) || bytes.starts_with("\xff\x4f\xff\x51");
}

bool is_fits(std::string_view bytes) {
  constexpr std::string_view kFirstCard = "SIMPLE  =";
  try {
    return is_gzip(bytes) ? gunzip(bytes, kFirstCard.size()) == kFirstCard : bytes.starts_with(kFirstCard);
  } catch (const GzipError&) {
    return false;
  }
}

// Older files start with their first element, of the group 2 or 8. That is too little to pick them out of a folder.
bool may_be_bare_dicom(std::string_view bytes) {
  const auto group = number_at<uint16_t>(bytes, 0);
  return (group == 2 || group == 8) && number_at<uint16_t>(bytes, 2) <= 0x20 && bytes.size() > 128;
}

template <auto kOpen>
std::unique_ptr<Decoder> open_one_page(std::string_view bytes, const PixelRules& /*rules*/) {
  return kOpen(bytes);
}

constexpr std::array<ImageFormat, 12> kFormats = {{
    {"JPEG", "jpeg", {".jpg", ".jpeg", ".jpe", ".jfif"}, is_jpeg, open_one_page<open_jpeg>},
    {"PNG", "png", {".png"}, is_png, open_one_page<open_png>},
    {"WebP", "webp", {".webp"}, is_webp, open_one_page<open_webp>},
    {"BMP", "bmp", {".bmp", ".dib"}, is_bmp, open_one_page<open_bmp>},
    {"TIFF", "tiff", {".tif", ".tiff"}, is_tiff, open_tiff},
    {"GIF", "gif", {".gif"}, is_gif},
    {"AVIF", "avif", {".avif"}, is_avif},
    {"HEIC", "heic", {".heic", ".heif", ".hif"}, is_heic},
    {"JPEG 2000", "jpeg2000", {".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}, is_jpeg2000},
    {"FITS", "fits", {".fits", ".fts", ".fz", ".fits.gz", ".fit.gz", ".fts.gz", ".fit"}, is_fits},
    {"DICOM", "dicom", {".dcm", ".dicom"}, is_dicom},
    {"NumPy", "npy", {".npy"}, is_npy, open_one_page<open_npy>},
}};

OpenInModule* opener_of(const ImageFormat& format) {
  static std::array<std::atomic<OpenInModule*>, kFormats.size()> loaded{};
  std::atomic<OpenInModule*>& opener = loaded[&format - kFormats.data()];
  if (opener != nullptr) return opener;
  const fs::path module = install_root() / "lib/sslrun/codecs" / (std::string(format.word) + ".so");
  try {
    return opener = reinterpret_cast<OpenInModule*>(load_symbol(module, "sslrun_open_image"));
  } catch (const std::runtime_error& error) {
    throw Refusal(
        Problem{fmt::format("{} images need {}, which cannot be loaded: {}", format.name, shown(module), error.what()),
                "install ssl-run again, or leave those files out with data.formats"});
  }
}

}  // namespace

std::span<const ImageFormat> image_formats() { return kFormats; }

const ImageFormat* format_of_content(std::string_view bytes) {
  const auto* const found = std::ranges::find_if(kFormats, [&](const ImageFormat& format) { return format.is(bytes); });
  return found != kFormats.end() ? found : nullptr;
}

const ImageFormat* format_of_name(std::string_view name) {
  const auto is_same = [](char known, char found) {
    return known == (found >= 'A' && found <= 'Z' ? found - 'A' + 'a' : found);
  };
  const auto ends_name = [&](std::string_view extension) {
    return !extension.empty() && name.size() >= extension.size() &&
           std::ranges::equal(extension, name.substr(name.size() - extension.size()), is_same);
  };
  const auto* const found = std::ranges::find_if(
      kFormats, [&](const ImageFormat& format) { return std::ranges::any_of(format.extensions, ends_name); });
  return found != kFormats.end() ? found : nullptr;
}

bool starts_as_image(std::string_view bytes) { return format_of_content(bytes) != nullptr && !is_npy(bytes); }

// By the class that the file's own header names.
bool is_dicom_without_image(std::string_view bytes) {
  constexpr std::string_view kClassTag = "\x02\0\x02\0UI"sv;
  constexpr std::string_view kStandard = "1.2.840.10008.";
  constexpr std::array<std::string_view, 9> kKnown = {"1.3.10",          "5.1.4.1.1.9.",    "5.1.4.1.1.11.",
                                                      "5.1.4.1.1.66.1",  "5.1.4.1.1.88.",   "5.1.4.1.1.104.",
                                                      "5.1.4.1.1.481.3", "5.1.4.1.1.481.4", "5.1.4.1.1.481.5"};
  const size_t tag = is_dicom(bytes) ? bytes.substr(0, kSignatureBytes).find(kClassTag, 128) : std::string_view::npos;
  if (tag == std::string_view::npos || !has_at(bytes, tag + 8, kStandard)) return false;
  return std::ranges::any_of(kKnown,
                             [&](std::string_view kind) { return has_at(bytes, tag + 8 + kStandard.size(), kind); });
}

void require_decoder(const ImageFormat& format) {
  if (format.open == nullptr) opener_of(format);
}

std::unique_ptr<Decoder> open_decoder(std::string_view bytes, const PixelRules& rules, std::string_view& name) {
  if (bytes.empty()) throw BadImage("is empty");
  const ImageFormat* format = format_of_content(bytes);
  if (format == nullptr && may_be_bare_dicom(bytes)) format = format_of_name(".dcm");
  if (format == nullptr) throw BadImage(fmt::format("is not a {} image", known_formats()));
  name = format->name;
  return format->open != nullptr ? format->open(bytes, rules)
                                 : std::unique_ptr<Decoder>(opener_of(*format)(bytes, rules));
}

std::string known_formats() {
  std::string text;
  for (const ImageFormat& format : kFormats)
    text.append(text.empty() ? "" : &format == &kFormats.back() ? " or " : ", ").append(format.name);
  return text;
}

}  // namespace core

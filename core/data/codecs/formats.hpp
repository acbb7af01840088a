// The formats of image files, and how each is known and opened.
#pragma once

#include <array>
#include <span>

#include "core/data/image.hpp"

namespace core {

class Decoder;

struct ImageFormat {
  std::string_view name;                       // "JPEG 2000"
  std::string_view word;                       // as data.formats has it
  std::array<std::string_view, 7> extensions;  // in lower case; the last may be empty
  bool (*is)(std::string_view bytes);

  // Either it opens the file, or lib/sslrun/codecs/WORD.so does.
  std::unique_ptr<Decoder> (*open)(std::string_view bytes, const PixelRules& rules) = nullptr;
};

// The first release read the first five.
std::span<const ImageFormat> image_formats();
constexpr size_t kFirstFormats = 5;

// How many of a file's first bytes tell its format, and which kind of object a DICOM file holds.
constexpr size_t kSignatureBytes = 512;

// Both are null if there is none.
const ImageFormat* format_of_content(std::string_view bytes);
const ImageFormat* format_of_name(std::string_view name);

// Whether they start one image. An array may be many.
bool starts_as_image(std::string_view bytes);

// A DICOMDIR, a report, a treatment plan and the like, as archives keep them among the images.
bool is_dicom_without_image(std::string_view bytes);

// Loads the format's module, if it has one. A module that cannot be loaded is a Refusal, and never a BadImage.
void require_decoder(const ImageFormat& format);

// Reads the header, and sets `name` to the format's. Throws BadImage, or refuses as require_decoder does.
std::unique_ptr<Decoder> open_decoder(std::string_view bytes, const PixelRules& rules, std::string_view& name);

// "JPEG, PNG, ... or NumPy"
std::string known_formats();

}  // namespace core

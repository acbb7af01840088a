// Which of the files in a folder or an archive are images. A list names its own.
#pragma once

#include "core/data/codecs/formats.hpp"
#include "core/data/sources/source.hpp"

namespace core {

// The formats of data.formats. Without that key they are all but NumPy's, since arrays beside images hold masks,
// boxes or features.
class FormatChoice {
 public:
  // `options` has the keys of source_keys().
  explicit FormatChoice(const Options& options);

  // A file with such an extension is an image, and a bad one if its content disagrees.
  bool takes_name(std::string_view name) const;

  // For a file with any other name, by its first kSignatureBytes. Refuses an image whose decoder is missing.
  bool takes_content(std::string_view start) const;

  uint32_t bits() const { return chosen_; }

 private:
  bool takes(const ImageFormat* format) const;

  uint32_t chosen_ = 0;  // a bit for each of image_formats()
};

// Whether it is of a format that the first release read.
bool has_first_extension(std::string_view name);

// A folder or an archive that has arrays and no other images is opened again with these.
std::optional<Options> options_for_arrays(const Contents& found, const Options& options);

// For the source that those gave. Refuses arrays that look like batches of grey images rather than one image each.
void refuse_batches(const ImageSource& arrays);

// The options with which a folder gives the images that the first release found in it. They keep those of source_keys()
// and of `other_keys`.
Options with_first_formats(const Options& options, const std::vector<Key>& other_keys);

// Refuses if a decoder that the files' names call for is missing. Adds a doubt where the formats look like two kinds
// of things, such as images and their masks or previews.
void check_formats(ImageSource& source, const Options& options);

}  // namespace core

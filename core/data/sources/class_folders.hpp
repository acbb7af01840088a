// The rules of a folder of images, which also hold in a zip archive and in a bucket.
#pragma once

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/format_choice.hpp"

namespace core {

// `files` has paths from the root, a folder's own before those of its sub-folders. Each sub-folder is a class, unless
// the root holds more than a few images. Sets the labels, and gives how many of the first files are strays, to be
// dropped.
int64_t find_classes(const FileTable& files, const fs::path& root, Contents& contents);

// For a source that has all its files' paths in any order. Puts the images into `images`, as a folder would have them,
// and gives the place in `listed` of each. Fills in all of `contents` but its kind and its files.
std::vector<uint32_t> read_as_folder(const FileTable& listed, const fs::path& root, const FormatChoice& formats,
                                     FileTable& images, Contents& contents);

bool has_hidden_part(std::string_view path);

}  // namespace core

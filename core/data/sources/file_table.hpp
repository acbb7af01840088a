// What the sources of image files share: the files' names and sizes, in little memory, and the way to their bytes.
#pragma once

#include <deque>

#include "core/data/sources/source.hpp"

namespace core {

class FileTable {
 public:
  int64_t size() const { return std::ssize(files_); }
  std::string_view name(int64_t index) const { return {files_[index].name, files_[index].name_size}; }
  int64_t bytes(int64_t index) const { return files_[index].bytes; }  // anything past the limit is just past it

  void add(std::string_view name, int64_t bytes);
  void sort_from(int64_t first);
  void drop_first(int64_t count);

  // The files that are empty, or past the limit.
  std::vector<int64_t> suspects() const;

  // Of each file's size and the last part of its name, and of the bytes of a few. So it is the same for a folder, a
  // list and shards that have the same files in the same order.
  uint32_t checksum(const ImageSource& source) const;

 private:
  struct File {
    const char* name;
    uint32_t name_size;
    uint32_t bytes;
  };

  // Neither is ever copied to grow, which would double the memory for a moment.
  std::deque<File> files_;
  std::deque<std::string> blocks_;
};

// Throws BadImage if no image may have so many.
void check_stored_size(int64_t bytes);

// Fills `out`. Throws BadImage.
void read_exactly(const Descriptor& file, int64_t offset, int64_t bytes, char* out);

// `bytes` from `offset` on, or the whole file. It is read and not mapped, so that memory does not grow with the data,
// and a file that shrinks is an error and not a crash. Throws BadImage.
StoredImage read_stored(const std::string& path, Buffer& buffer, int64_t offset = 0, std::optional<int64_t> bytes = {});

// Of ASCII letters only.
std::string lower_case(std::string text);

// In lower case and with its dot, or empty.
std::string extension_of(std::string_view name);

// Of any format, as a list may name them. In a folder or an archive, a FormatChoice says which files are images.
bool has_image_extension(std::string_view name);

// What operating systems and tools leave among a user's files. `name` is one part of a path.
bool is_hidden(std::string_view name);

// Counts a file that is no image under its extension.
void pass_over_file(std::string_view name, Contents& contents);

}  // namespace core

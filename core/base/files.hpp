// Reading whole files, and writing them so that a kill or a power cut leaves the old or the new, never a part.
// What fails throws FileError.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace core {

namespace fs = std::filesystem;

// Reads as "cannot open PATH: No such file or directory".
struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const fs::path& path, int flags);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_ = -1;
};

// A regular file's bytes, which are read only where they are touched.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A new, empty folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Also reads a pipe. Fails as soon as there is more than `most` bytes.
std::string read_file(const fs::path& path, size_t most);

// Writes the parts one after another, and returns once they are on the disk under that name.
void write_file(const fs::path& path, const std::vector<std::string_view>& parts);

// The same, for a file that is never whole in memory. The writer hands the sink one part after another.
using Sink = std::function<void(std::string_view)>;
using Writer = std::function<void(const Sink&)>;
void stream_to_file(const fs::path& path, const Writer& writer);

// The hidden name that a file or folder has until it is whole.
fs::path draft_of(const fs::path& path);
bool is_draft(const fs::path& path);

// With its parents, and on the disk when this returns.
void make_folder(const fs::path& folder);

// Gives `from` the name `to`, in place of any file, link or folder of that name.
void put_in_place(const fs::path& from, const fs::path& to);

// Why no file can be made in `folder`, or in the place where it would be made; empty if one can. Leaves nothing behind.
std::string why_unwritable(const fs::path& folder);

// Absolute and without `.` or `..`. A leading `~/` is the home folder, and any other relative path starts at `base`.
fs::path resolve_path(const std::string& text, const fs::path& base);

// For messages: relative if it lies under the working folder.
std::string shown(const fs::path& path);

}  // namespace core

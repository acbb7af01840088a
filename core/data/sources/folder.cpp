// Each sub-folder is a class, unless the folder itself holds more than a few images. It may hold none at all.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/data/sources/class_folders.hpp"

namespace core {
namespace {

constexpr int kMaxDepth = 64;

using FolderId = std::pair<dev_t, ino_t>;

// A file with an image's extension is an image, and a bad one if its content disagrees. Any other is one if it starts
// as one. Those that often come by the million, one beside each image, are not opened to see, and nor are cameras' raw
// files, which start as TIFF does.
bool is_image(int folder, const char* name, const FormatChoice& formats) {
  constexpr std::array<std::string_view, 16> kNever = {".txt", ".json",    ".xml", ".xmp", ".cls", ".csv",
                                                       ".npy", ".caption", ".dng", ".cr2", ".nef", ".arw",
                                                       ".pef", ".srw",     ".thm", ".nrw"};
  if (formats.takes_name(name)) return true;
  if (std::ranges::find(kNever, extension_of(name)) != kNever.end()) return false;
  const int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, kSignatureBytes> start{};
  const ssize_t count = read(file, start.data(), start.size());
  close(file);
  return count > 0 && formats.takes_content({start.data(), static_cast<size_t>(count)});
}

class Folder : public ImageSource {
 public:
  Folder(const fs::path& root, const Options& options) : root_(root.string() + "/"), formats_(options) {
    contents = {"a folder without classes", 0, {root}};
    // A link that leads above the root would bring in its neighbours, such as the test images.
    std::error_code unreadable;
    for (fs::path above = fs::canonical(root, unreadable);; above = above.parent_path()) {
      if (struct stat status{}; stat(above.c_str(), &status) == 0) open_.emplace_back(status.st_dev, status.st_ino);
      if (!above.has_relative_path()) break;
    }
    walk("", 0);
    files_.drop_first(find_classes(files_, root, contents));
    if (!contents.labels.classes.empty()) contents.kind = "class folders";
    check_count(root, files_.size());
    contents.images = files_.size();
    contents.suspects = files_.suspects();
  }

  StoredImage read(int64_t index, Buffer& buffer) const override { return read_stored(root_ + name(index), buffer); }
  std::optional<fs::path> own_file(int64_t index) const override { return root_ + name(index); }
  std::string name(int64_t index) const override { return std::string(files_.name(index)); }
  std::string place(int64_t index) const override { return shown(root_ + name(index)); }
  uint32_t checksum() const override { return files_.checksum(*this); }

 private:
  // A folder's own images come first, and then those of its sub-folders, both in the order of their names' bytes.
  void walk(const std::string& prefix, int depth) {
    if (depth > kMaxDepth)
      refuse_file(root_ + prefix, fmt::format("is past the limit of {} levels", kMaxDepth), "move it up");
    const int64_t first = files_.size();
    std::vector<std::pair<std::string, FolderId>> folders = list(prefix);
    files_.sort_from(first);
    std::ranges::sort(folders);
    for (const auto& [name, id] : folders) {
      if (std::ranges::count(open_, id) > 0) {
        ++contents.passed_over["looping link"];
        continue;
      }
      const int64_t before = files_.size();
      open_.push_back(id);
      walk(prefix + name + "/", depth + 1);
      open_.pop_back();
      if (files_.size() == before) ++contents.passed_over["folder without images"];
    }
  }

  // Adds the images, and gives the sub-folders.
  std::vector<std::pair<std::string, FolderId>> list(const std::string& prefix) {
    const auto fail = [&] {
      refuse_file(root_ + prefix, fmt::format("cannot be listed: {}", std::strerror(errno)),
                  "let this user read it, or move it out of the data");
    };
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir((root_ + prefix).c_str()), closedir);
    if (!folder) fail();
    std::vector<std::pair<std::string, FolderId>> folders;
    std::string path = prefix;
    while (const dirent* entry = (errno = 0, readdir(folder.get()))) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat status{};
      if (is_hidden(name)) {
        ++contents.passed_over["hidden"];
      } else if (fstatat(dirfd(folder.get()), entry->d_name, &status, 0) != 0) {
        if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) fail();
        ++contents.passed_over["broken link"];
      } else if (S_ISDIR(status.st_mode)) {
        folders.emplace_back(name, FolderId{status.st_dev, status.st_ino});
      } else if (S_ISREG(status.st_mode) && is_image(dirfd(folder.get()), entry->d_name, formats_)) {
        files_.add(path.replace(prefix.size(), std::string::npos, name), status.st_size);
      } else {
        pass_over_file(name, contents);
      }
    }
    if (errno != 0) fail();
    return folders;
  }

  std::string root_;  // with a slash at its end
  FormatChoice formats_;
  FileTable files_;
  std::vector<FolderId> open_;  // the folder that is being listed, and all above it
};

}  // namespace

SourceSpec folder_source() {
  return {.description = "a folder of images",
          .recognises = [](const DataPath& data) { return data.is_folder(); },
          .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> {
            return std::make_unique<Folder>(data.path, data.options);
          }};
}

}  // namespace core

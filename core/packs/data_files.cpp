#include "core/packs/data_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/base/digest.hpp"
#include "core/packs/spool.hpp"
#include "core/packs/transfer.hpp"

namespace core::packs {

bool is_desktop_file(const fs::path& name) {
  return name.filename() == ".DS_Store" || name.filename().string().starts_with("._");
}

OpenFiles open_data_files(const fs::path& folder) {
  OpenFiles files;
  if (!fs::exists(fs::symlink_status(folder))) return files;
  if (!fs::is_directory(fs::symlink_status(folder)))
    throw FileError(fmt::format("{} is a link or a file, expected a folder", kDataFolder));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    const fs::file_status status = entry.symlink_status();
    if (fs::is_directory(status) || is_desktop_file(name)) continue;
    if (!fs::is_regular_file(status)) {
      throw FileError(
          fmt::format("{}/{} is {}, expected a file", kDataFolder, name, entry.is_symlink() ? "a link" : "a device"));
    }
    if (files.size() == kMaxDataFiles)
      throw FileError(fmt::format("it is past the limit of {} data files", kMaxDataFiles));
    files[name] = std::make_shared<const Descriptor>(entry.path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  }
  return files;
}

int64_t size_of(const Descriptor& file) { return static_cast<int64_t>(fs::file_size(path_of_open(file))); }

std::string stream_and_hash(const Descriptor& file, const Sink& sink) {
  return digest_of_stream([&](const Sink& hash) {
    std::string block(1 << 18, '\0');
    off_t offset = 0;
    while (const ssize_t count = pread(file.number(), block.data(), block.size(), offset)) {
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) throw FileError(fmt::format("cannot read a data file: {}", std::strerror(errno)));
      const std::string_view part(block.data(), static_cast<size_t>(count));
      hash(part);
      sink(part);
      offset += count;
    }
  });
}

}  // namespace core::packs

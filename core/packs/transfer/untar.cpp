#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <stdexcept>

#include "core/packs/transfer.hpp"

namespace core::packs {
namespace {

constexpr size_t kMaxPathBytes = 1024;

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes) {
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    archive_read_support_filter_xz(tar_.get());
    archive_read_support_filter_zstd(tar_.get());
    // The memory counts as a filter too.
    if (archive_read_open_memory(tar_.get(), bytes.data(), bytes.size()) != ARCHIVE_OK ||
        archive_filter_count(tar_.get()) > 2) {
      throw std::runtime_error("it is not a tar file, plain or compressed once with gzip, xz or zstd");
    }
  }

  Files read_all(const TakeDataFile& take) {
    Files files;
    for (size_t count = 0; archive_entry* entry = next(); ++count) {
      if (count == kMaxPackEntries) throw std::runtime_error(fmt::format("it is past the limit of {} entries", count));
      const std::string path = path_of(entry);
      if (archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK)
        throw std::runtime_error(fmt::format("its entry '{}' is a link, expected a file", path));
      if (archive_entry_filetype(entry) == AE_IFDIR) {
        read_data(entry, [](std::string_view) {});
      } else if (archive_entry_filetype(entry) != AE_IFREG || path.empty()) {
        throw std::runtime_error(fmt::format("its entry '{}' is neither a file nor a folder", path));
      } else if (!files.emplace(path, "").second) {
        throw std::runtime_error(fmt::format("it holds '{}' twice", path));
      } else if (("/" + path).find(fmt::format("/{}/", kDataFolder)) != std::string::npos) {
        make_room_for_data(entry);
        read_data(entry, take(path));
      } else {
        read_data(entry, [&bytes = files[path]](std::string_view part) { bytes += part; });
      }
    }
    return files;
  }

 private:
  [[noreturn]] void fail() const {
    const char* why = archive_error_string(tar_.get());
    throw std::runtime_error(fmt::format("it is cut off or damaged: {}", why != nullptr ? why : "it ends too early"));
  }

  static void check_size(int64_t bytes, size_t most) {
    if (bytes < 0 || static_cast<size_t>(bytes) > most)
      throw std::runtime_error(fmt::format("unpacked, it is past the limit of {} MiB", kMaxPackBytes >> 20));
  }

  archive_entry* next() {
    archive_entry* entry = nullptr;
    // The warning is of a name that the locale cannot spell, as an owner's can be.
    const int status = archive_read_next_header(tar_.get(), &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN && status != ARCHIVE_EOF) fail();
    check_size(archive_filter_bytes(tar_.get(), 0), kMaxPackBytes + data_bytes_);
    return status == ARCHIVE_EOF ? nullptr : entry;
  }

  static std::string path_of(archive_entry* entry) {
    const char* name = archive_entry_pathname(entry);
    const std::string given = name != nullptr ? name : "";
    if (given.size() > kMaxPathBytes)
      throw std::runtime_error(fmt::format("an entry's path is past the limit of {} bytes", kMaxPathBytes));
    std::filesystem::path path;
    for (const std::filesystem::path& part : std::filesystem::path(given)) {
      if (part == ".." || part.has_root_directory())
        throw std::runtime_error(fmt::format("its entry '{}' points outside the pack", given));
      if (part != "." && !part.empty()) path /= part;
    }
    return path;
  }

  // Data files have a limit of their own, and take nothing from that of the others.
  void make_room_for_data(archive_entry* entry) {
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    if (size > kMaxDataBytes - data_bytes_)
      throw std::runtime_error(fmt::format("its data files are past the limit of {} GiB", kMaxDataBytes >> 30));
    data_bytes_ += size;
    room_ += size;
  }

  // The stated size counts before anything is read, and covers the holes of a sparse file.
  void read_data(archive_entry* entry, const TakeBytes& take) {
    check_size(archive_entry_size(entry), room_);
    auto left = static_cast<size_t>(archive_entry_size(entry));
    room_ -= left;
    char block[1 << 16];
    while (const la_ssize_t count = archive_read_data(tar_.get(), block, sizeof block)) {
      if (count < 0 || static_cast<size_t>(count) > left) fail();
      take({block, static_cast<size_t>(count)});
      left -= static_cast<size_t>(count);
    }
  }

  std::unique_ptr<archive, decltype(&archive_read_free)> tar_{archive_read_new(), archive_read_free};
  size_t room_ = kMaxPackBytes;
  size_t data_bytes_ = 0;
};

}  // namespace

Files untar(std::string_view archive, const TakeDataFile& take) { return ArchiveReader(archive).read_all(take); }

}  // namespace core::packs

#include "core/data/sources/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

constexpr int64_t kTarBlock = 512;

// Gives libarchive the headers and lets it skip the members, so that the images' bytes are never read.
class TarHeaders {
 public:
  TarHeaders(int64_t size, const ReadAt& read) : size_(size), read_(read) {
    archive_read_support_format_tar(tar_.get());
    // Blocks of zeros end an archive, but shards that were joined with cat go on after them.
    archive_read_set_format_option(tar_.get(), "tar", "read_concatenated_archives", "1");
    is_tar_ = archive_read_open2(tar_.get(), this, nullptr, &read_block, &skip, nullptr) == ARCHIVE_OK;
  }

  bool is_tar() const { return is_tar_; }
  bool has_run_out() const { return has_run_out_; }

  // After `next`, where the member's bytes start.
  int64_t position() const { return archive_filter_bytes(tar_.get(), 0); }

  // As archive_read_next_header.
  int next(archive_entry*& entry) {
    const int status = is_tar_ ? archive_read_next_header(tar_.get(), &entry) : ARCHIVE_FATAL;
    if (failure_) std::rethrow_exception(failure_);
    return status;
  }

 private:
  static la_ssize_t read_block(archive* /*tar*/, void* self, const void** block) {
    TarHeaders& file = *static_cast<TarHeaders*>(self);
    try {
      file.block_ = file.read_(file.at_, std::min(kTarBlock, file.size_ - file.at_));
    } catch (...) {
      file.failure_ = std::current_exception();  // it must not pass through C
      return ARCHIVE_FATAL;
    }
    file.at_ += std::ssize(file.block_);
    file.has_run_out_ = file.block_.empty();
    *block = file.block_.data();
    return std::ssize(file.block_);
  }

  static la_int64_t skip(archive* /*tar*/, void* self, la_int64_t bytes) {
    TarHeaders& file = *static_cast<TarHeaders*>(self);
    bytes = std::min<int64_t>(bytes, file.size_ - file.at_);
    file.at_ += bytes;
    return bytes;
  }

  int64_t size_;
  const ReadAt& read_;
  int64_t at_ = 0;
  std::string block_;
  bool is_tar_ = false;
  bool has_run_out_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<archive, decltype(&archive_read_free)> tar_{archive_read_new(), archive_read_free};
};

}  // namespace

// libarchive takes a block of zeros for an empty archive, and a black CIFAR image starts with one.
bool starts_as_tar(std::string_view bytes) {
  const ReadAt read = [&](int64_t offset, int64_t count) { return bytes.substr(offset, count); };
  return bytes.substr(0, kTarBlock).find_first_not_of('\0') != std::string_view::npos &&
         TarHeaders(std::ssize(bytes), read).is_tar();
}

void list_tar(const fs::path& path, int64_t size, const ReadAt& read,
              const std::function<void(const TarMember&)>& visit) {
  const auto refuse = [&](std::string_view text, int64_t at) {
    refuse_file(path, fmt::format("{} at byte {}", text, at), kGetAgain);
  };
  TarHeaders headers(size, read);
  int64_t end = 0;  // of the last member
  archive_entry* entry = nullptr;
  for (int status = 0; (status = headers.next(entry)) != ARCHIVE_EOF;) {
    // The warning is of a name that the locale cannot spell, which is then given as its bytes.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
      if (headers.has_run_out()) refuse("is cut off", size);
      refuse("is damaged, or is no plain tar file: it has no sound header", end);
    }
    const int64_t offset = headers.position();
    const bool is_file = archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr &&
                         archive_entry_sparse_count(entry) == 0;
    const int64_t bytes = is_file ? archive_entry_size(entry) : 0;
    if (bytes < 0 || bytes > size - offset) refuse("is cut off", size);
    end = offset + ((bytes + kTarBlock - 1) / kTarBlock * kTarBlock);
    const char* const name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFDIR) visit({name != nullptr ? name : "", offset, bytes, is_file});
  }
  // libarchive does not miss the block that ends an archive, so a file cut between two members would pass.
  if (size - end < kTarBlock || read(size - kTarBlock, kTarBlock).find_first_not_of('\0') != std::string_view::npos)
    refuse("is cut off", size);
}

}  // namespace core

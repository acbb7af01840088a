#include "core/store/zip.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

namespace core {
namespace {

constexpr size_t kMostMembers = 1 << 20;
constexpr size_t kMostInflation = 16;  // of the whole archive; weights hardly compress

void require(bool holds, archive* source) {
  const char* why = archive_error_string(source);
  if (!holds) throw std::runtime_error(why != nullptr ? why : "its zip archive is damaged");
}

void read_zip(std::string_view bytes, ZipContent& content) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(), archive_read_free);
  archive* const reader = owner.get();
  archive_read_support_format_zip_seekable(reader);
  // PyTorch may leave the checksums out, and taking them would read every byte.
  archive_read_set_format_option(reader, "zip", "ignorecrc32", "1");
  if (archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK)
    throw std::runtime_error("it is cut off before the end of its zip archive");
  size_t room = kMostInflation * bytes.size();
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    require(status >= ARCHIVE_WARN && content.members.size() < kMostMembers, reader);
    const char* name = archive_entry_pathname(entry);
    std::string_view& member = content.members[name != nullptr ? name : ""];
    std::string* copy = nullptr;
    const void* block = nullptr;
    size_t size = 0;
    for (la_int64_t offset = 0; (status = archive_read_data_block(reader, &block, &size, &offset)) != ARCHIVE_EOF;) {
      require(status >= ARCHIVE_WARN, reader);
      const std::string_view part(static_cast<const char*>(block), size);
      const bool lies_within = !std::less()(part.data(), bytes.data()) && std::less()(part.data(), bytes.end());
      if (size == 0) continue;
      if (member.empty() && lies_within) {
        member = part;
        continue;
      }
      if (size > room) throw std::runtime_error("it inflates past the limit of 16 times its size");
      room -= size;
      if (copy == nullptr) copy = &content.inflated.emplace_back(member);
      member = copy->append(part);
    }
  }
}

struct ZipOutput {
  const Sink& sink;
  std::exception_ptr failure{};  // which must not pass through libarchive
};

la_ssize_t pass_on(archive* /*writer*/, void* context, const void* bytes, size_t size) {
  auto& output = *static_cast<ZipOutput*>(context);
  try {
    output.sink({static_cast<const char*>(bytes), size});
    return static_cast<la_ssize_t>(size);
  } catch (const std::exception&) {
    output.failure = std::current_exception();
    return -1;
  }
}

void write_zip(const ZipMembers& members, const Sink& sink) {
  ZipOutput output{sink};
  const std::unique_ptr<archive, decltype(&archive_write_free)> owner(archive_write_new(), archive_write_free);
  archive* const writer = owner.get();
  const auto check = [&](int64_t status) {
    if (output.failure) std::rethrow_exception(output.failure);
    require(status >= ARCHIVE_OK, writer);
  };
  check(archive_write_set_format_zip(writer));
  check(archive_write_zip_set_compression_store(writer));
  check(archive_write_set_bytes_per_block(writer, 0));
  check(archive_write_open(writer, &output, nullptr, pass_on, nullptr));
  for (const auto& [name, bytes] : members) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(bytes));
    check(archive_write_header(writer, entry.get()));
    check(archive_write_data(writer, bytes.data(), bytes.size()));
  }
  check(archive_write_close(writer));
}

}  // namespace
}  // namespace core

extern "C" [[gnu::visibility("default")]] const core::ZipModule sslrun_zip = {core::read_zip, core::write_zip};

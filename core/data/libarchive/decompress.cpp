#include <archive.h>

#include <memory>

#include "core/data/image.hpp"
#include "core/data/sources/compression.hpp"

namespace core {
namespace {

struct Input {
  const NextPart& next;
  std::exception_ptr failure{};  // which must not pass through libarchive
};

la_ssize_t give_part(archive* /*reader*/, void* context, const void** block) {
  auto& input = *static_cast<Input*>(context);
  try {
    const std::string_view part = input.next();
    *block = part.data();
    return std::ssize(part);
  } catch (...) {
    input.failure = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Decompress sslrun_decompress;

void sslrun_decompress(const NextPart& next, const Sink& sink) {
  Input input{next};
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(), archive_read_free);
  archive* const reader = owner.get();
  const auto check = [&](int status) {
    if (input.failure) std::rethrow_exception(input.failure);
    const char* const why = archive_error_string(reader);
    if (status < ARCHIVE_OK)
      throw BadImage(std::string("is cut off or damaged: ") + (why != nullptr ? why : "it cannot be unpacked"));
    return status;
  };
  for (const int filter :
       {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_LZ4})
    archive_read_support_filter_by_code(reader, filter);
  archive_read_support_format_raw(reader);
  check(archive_read_open(reader, &input, nullptr, give_part, nullptr));
  archive_entry* entry = nullptr;
  check(archive_read_next_header(reader, &entry));
  const void* block = nullptr;
  size_t size = 0;
  for (la_int64_t offset = 0; check(archive_read_data_block(reader, &block, &size, &offset)) != ARCHIVE_EOF;)
    sink({static_cast<const char*>(block), size});
}

}  // namespace core

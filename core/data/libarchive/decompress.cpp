#define ZLIB_CONST
#include <archive.h>
#include <zlib.h>

#include <memory>

#include "core/data/image.hpp"
#include "core/data/sources/compression.hpp"

namespace core {
namespace {

struct Input {
  const NextPart& next;
  std::string_view first;
  std::exception_ptr failure{};  // which must not pass through libarchive
};

la_ssize_t give_part(archive* /*reader*/, void* context, const void** block) {
  auto& input = *static_cast<Input*>(context);
  try {
    const std::string_view part = input.first.empty() ? input.next() : std::exchange(input.first, {});
    *block = part.data();
    return std::ssize(part);
  } catch (...) {
    input.failure = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

// libarchive would not check the checksum. What follows the last member, such as a tape's padding, is ignored.
void inflate_gzip(std::string_view part, const NextPart& next, const Sink& sink) {
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);
  std::string out(256 << 10, '\0');
  for (int status = Z_OK;;) {
    if (part.empty()) part = next();
    if (status == Z_STREAM_END && !part.starts_with('\x1f')) return;
    if (status == Z_STREAM_END) inflateReset(&stream);
    stream.next_in = reinterpret_cast<const Bytef*>(part.data());
    stream.avail_in = static_cast<uInt>(part.size());
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = static_cast<uInt>(out.size());
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw BadImage("is cut off: its gzip stream ends early");
    if (status != Z_OK && status != Z_STREAM_END)
      throw BadImage(std::string("is damaged: ") + (stream.msg != nullptr ? stream.msg : "it cannot be unpacked"));
    part.remove_prefix(part.size() - stream.avail_in);
    sink({out.data(), out.size() - stream.avail_out});
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Decompress sslrun_decompress;

void sslrun_decompress(const NextPart& next, const Sink& sink) {
  Input input{next, next()};
  if (input.first.starts_with("\x1f\x8b")) return inflate_gzip(input.first, next, sink);
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(), archive_read_free);
  archive* const reader = owner.get();
  const auto check = [&](int status) {
    if (input.failure) std::rethrow_exception(input.failure);
    const char* const why = archive_error_string(reader);
    if (status < ARCHIVE_OK)
      throw BadImage(std::string("is cut off or damaged: ") + (why != nullptr ? why : "it cannot be unpacked"));
    return status;
  };
  for (const int filter : {ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_LZ4})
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

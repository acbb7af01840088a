#include "core/data/sources/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

namespace core {

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b") && bytes.size() >= sizeof(GzipTrailer); }

GzipTrailer read_trailer(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  GzipTrailer trailer{};
  std::memcpy(&trailer, bytes.substr(bytes.size() - sizeof trailer).data(), sizeof trailer);
  return trailer;
}

std::string gunzip(std::string_view bytes, size_t most) {
  constexpr size_t kPiece = 1 << 22;
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);

  std::string out;
  while (out.size() < most) {
    const size_t done = out.size();
    out.resize(std::min(most, done + kPiece));
    const size_t given = std::min(bytes.size(), kPiece);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(given);
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + done);
    stream.avail_out = static_cast<uInt>(out.size() - done);
    const int status = inflate(&stream, Z_NO_FLUSH);
    out.resize(out.size() - stream.avail_out);
    bytes.remove_prefix(given - stream.avail_in);
    if (status == Z_STREAM_END) {
      if (!is_gzip(bytes)) break;
      inflateReset(&stream);
    } else if (status == Z_BUF_ERROR) {
      throw GzipError("is cut off: its gzip stream ends early");
    } else if (status != Z_OK) {
      throw GzipError(std::string("is damaged: ") + (stream.msg != nullptr ? stream.msg : "it cannot be unpacked"));
    }
  }
  return out;
}

}  // namespace core

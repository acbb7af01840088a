// The offsets are those of PKWARE's APPNOTE.TXT, parts 4.3 and 4.5.3.
#include "core/data/sources/zip_directory.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>

#include "core/data/bytes.hpp"

namespace core {
namespace {

constexpr int64_t kMostDirectoryBytes = int64_t{1} << 31;
constexpr uint32_t kSeeZip64 = 0xffffffff;

struct ZipEnd {
  uint64_t directory_at;
  uint64_t directory_bytes;
};

ZipEnd read_zip_end(const fs::path& path, int64_t size, const ReadZipPart& read) {
  constexpr int64_t kEndBytes = 22;
  constexpr int64_t kLocatorBytes = 20;
  constexpr int64_t kEnd64Bytes = 56;
  const int64_t tail_bytes = std::min(size, kLocatorBytes + kEndBytes + 0xffff);
  const std::string tail = read(size - tail_bytes, tail_bytes);
  const size_t end = tail_bytes < kEndBytes ? std::string::npos : tail.rfind("PK\5\6", tail_bytes - kEndBytes);
  if (end == std::string::npos) throw BadImage("is cut off: it lacks the directory that ends a zip archive");
  if (const auto disk = number_at<uint16_t>(tail, end + 4); disk != 0 && disk != 0xffff)
    refuse_file(path, "is one part of a split zip archive", "join the parts: zip -s 0 PART.zip --out WHOLE.zip");
  if (end < kLocatorBytes || tail.compare(end - kLocatorBytes, 4, "PK\6\7") != 0)
    return {number_at<uint32_t>(tail, end + 16), number_at<uint32_t>(tail, end + 12)};
  const std::string end64 = read(number_at<int64_t>(tail, end - kLocatorBytes + 8), kEnd64Bytes);
  return {number_at<uint64_t>(end64, 48), number_at<uint64_t>(end64, 40)};
}

// Empty if there is none.
std::string_view extra_field(std::string_view extras, uint16_t id) {
  for (size_t at = 0; at + 4 <= extras.size(); at += 4 + number_at<uint16_t>(extras, at + 2)) {
    if (number_at<uint16_t>(extras, at) == id) return extras.substr(at + 4, number_at<uint16_t>(extras, at + 2));
  }
  return {};
}

ZipMember member_of(std::string_view entry, std::string_view extras) {
  const std::string_view wide = extra_field(extras, 1);
  size_t wide_at = 0;
  const auto number = [&](size_t at) -> int64_t {
    const auto narrow = number_at<uint32_t>(entry, at);
    return narrow != kSeeZip64 ? narrow : number_at<int64_t>(wide, std::exchange(wide_at, wide_at + 8));
  };
  const int64_t bytes = number(24);
  const int64_t packed_bytes = number(20);
  return {number(42), packed_bytes, bytes, number_at<uint32_t>(entry, 16),
          number_at<uint16_t>(entry, 10) == Z_DEFLATED};
}

std::string why_unreadable(std::string_view entry) {
  if ((number_at<uint16_t>(entry, 8) & 1) != 0) return "is encrypted";
  const auto method = number_at<uint16_t>(entry, 10);
  if (method == 0 || method == Z_DEFLATED) return "";
  const std::map<int, std::string> known = {{9, "Deflate64"}, {12, "bzip2"}, {14, "LZMA"}, {93, "Zstandard"}};
  return fmt::format("is compressed with {}, expected Deflate or nothing",
                     known.contains(method) ? known.at(method) : fmt::format("method {}", method));
}

// To set one up takes longer than to inflate a small image.
class Inflater {
 public:
  Inflater() {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool fills(std::string_view packed, char* out, int64_t bytes) {
    inflateReset(&stream_);
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    stream_.avail_out = static_cast<uInt>(bytes);
    return inflate(&stream_, Z_FINISH) == Z_STREAM_END && stream_.avail_out == 0;
  }

 private:
  z_stream stream_{};
};

}  // namespace

int64_t list_zip(const fs::path& path, int64_t size, const ReadZipPart& read, const VisitZipMember& visit) {
  constexpr size_t kEntryBytes = 46;
  constexpr uint16_t kUnicodeName = 0x7075;
  try {
    const ZipEnd end = read_zip_end(path, size, read);
    if (end.directory_bytes > kMostDirectoryBytes)
      refuse_file(path, "has a directory that is past the limit of 2 GiB", "split it into several archives");
    const auto directory_at = static_cast<int64_t>(end.directory_at);
    const std::string directory = read(directory_at, static_cast<int64_t>(end.directory_bytes));
    for (std::string_view rest = directory; !rest.empty();) {
      const size_t name_bytes = number_at<uint16_t>(rest, 28);
      const size_t extra_bytes = number_at<uint16_t>(rest, 30);
      const size_t entry_bytes = kEntryBytes + name_bytes + extra_bytes + number_at<uint16_t>(rest, 32);
      if (!rest.starts_with("PK\1\2") || entry_bytes > rest.size()) throw BadImage("has a damaged directory");
      const std::string_view entry = std::exchange(rest, rest.substr(entry_bytes));
      const std::string_view extras = entry.substr(kEntryBytes + name_bytes, extra_bytes);
      const std::string_view unicode = extra_field(extras, kUnicodeName);
      std::string name(unicode.size() > 5 ? unicode.substr(5) : entry.substr(kEntryBytes, name_bytes));
      std::ranges::replace(name, '\\', '/');  // as PowerShell writes them
      if (name.empty() || name.ends_with('/')) continue;
      const ZipMember member = member_of(entry, extras);
      if (member.header_at < 0 || member.packed_bytes < 0 || member.bytes < 0 ||
          member.packed_bytes > directory_at - member.header_at)
        throw BadImage("has a damaged directory");
      visit(name, S_ISLNK(number_at<uint16_t>(entry, 40)) ? nullptr : &member, why_unreadable(entry));
    }
    return directory_at;
  } catch (const BadImage& bad) {
    refuse_file(path, bad.what(), kGetAgain);
  }
}

std::string_view unpack_member(const ZipMember& member, std::string_view stored, Buffer& buffer) {
  const size_t start = 30 + number_at<uint16_t>(stored, 26) + number_at<uint16_t>(stored, 28);
  if (!stored.starts_with("PK\3\4") || !lies_within(stored, start, member.packed_bytes))
    throw BadImage("is damaged: it is not where the archive's directory says");
  std::string_view bytes = stored.substr(start, member.packed_bytes);
  if (member.is_deflated && member.bytes > 0) {
    thread_local Inflater inflater;
    char* const out = buffer.hold(member.bytes);
    if (!inflater.fills(bytes, out, member.bytes)) throw BadImage("is damaged: it cannot be inflated");
    bytes = {out, static_cast<size_t>(member.bytes)};
  }
  bytes = bytes.substr(0, member.bytes);
  if (crc_of(bytes) != member.crc) throw BadImage("is damaged: its bytes do not match their checksum");
  return bytes;
}

}  // namespace core

#include "core/data/sources/file_table.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/data/codecs/reader.hpp"

namespace core {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr size_t kLongestExtension = 12;
constexpr size_t kMostKindsPassedOver = 32;
constexpr int64_t kFilesInChecksum = 16;
constexpr size_t kBytesInChecksum = 64 << 10;

[[noreturn]] void fail_to_read() {
  throw BadImage(errno == ENOENT ? "does not exist" : fmt::format("cannot be read: {}", std::strerror(errno)));
}

void read_fully(int number, int64_t offset, int64_t bytes, char* out) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(number, out + done, static_cast<size_t>(bytes - done), offset + done);
    if (count == 0) throw BadImage("is cut off");
    if (count < 0 && errno != EINTR) fail_to_read();
    done += std::max<ssize_t>(0, count);
  }
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('/') + 1); }

}  // namespace

void FileTable::add(std::string_view name, int64_t bytes) {
  if (blocks_.empty() || blocks_.back().size() + name.size() > blocks_.back().capacity())
    blocks_.emplace_back().reserve(std::max(kBlockBytes, name.size()));
  std::string& block = blocks_.back();
  files_.push_back({block.data() + block.size(), static_cast<uint32_t>(name.size()),
                    static_cast<uint32_t>(std::min(bytes, kMaxImageBytes + 1))});
  block += name;
}

void FileTable::sort_from(int64_t first) {
  std::sort(files_.begin() + first, files_.end(), [](const File& a, const File& b) {
    return std::string_view(a.name, a.name_size) < std::string_view(b.name, b.name_size);
  });
}

void FileTable::drop_first(int64_t count) { files_.erase(files_.begin(), files_.begin() + count); }

std::vector<int64_t> FileTable::suspects() const {
  std::vector<int64_t> found;
  for (int64_t index = 0; index < size(); ++index) {
    if (bytes(index) == 0 || bytes(index) > kMaxImageBytes) found.push_back(index);
  }
  return found;
}

uint32_t FileTable::checksum(const ImageSource& source) const {
  uint32_t crc = 0;
  for (const File& file : files_) {
    crc = crc_of(last_part({file.name, file.name_size}), crc);
    crc = crc_of({reinterpret_cast<const char*>(&file.bytes), sizeof file.bytes}, crc);
  }
  Buffer buffer;
  for (int64_t i = 0; i < std::min(size(), kFilesInChecksum); ++i) {
    try {
      const int64_t index = source.sample_near(i * size() / std::min(size(), kFilesInChecksum));
      const std::string_view bytes = source.read(index, buffer).bytes;
      crc = crc_of(bytes.substr(bytes.size() - std::min(bytes.size(), kBytesInChecksum)), crc);
    } catch (const BadImage&) {
      crc = crc_of("unreadable", crc);  // checkpoints keep this, so it cannot hang on a message's wording
    }
  }
  return crc;
}

void check_stored_size(int64_t bytes) {
  if (bytes > kMaxImageBytes) throw BadImage(fmt::format("is past the limit of {} bytes{}", kMaxImageBytes, kTileHint));
}

void read_exactly(const Descriptor& file, int64_t offset, int64_t bytes, char* out) {
  read_fully(file.number(), offset, bytes, out);
}

StoredImage read_stored(const std::string& path, Buffer& buffer, int64_t offset, std::optional<int64_t> bytes) {
  struct Closer {
    int number;
    ~Closer() { close(number); }
  };
  const int number = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (number < 0) fail_to_read();
  const Closer closer{number};
  if (!bytes) {
    struct stat status{};
    if (fstat(number, &status) != 0) fail_to_read();
    if (!S_ISREG(status.st_mode)) throw BadImage("is not a regular file");
    bytes = status.st_size;
  }
  check_stored_size(*bytes);
  char* const out = buffer.hold(*bytes);
  read_fully(number, offset, *bytes, out);
  return {{out, static_cast<size_t>(*bytes)}};
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return text;
}

std::string extension_of(std::string_view name) {
  const size_t dot = name.find_last_of("./");
  if (dot == std::string_view::npos || name[dot] != '.' || name.size() - dot > kLongestExtension) return "";
  return lower_case(std::string(name.substr(dot)));
}

bool has_image_extension(std::string_view name) { return format_of_name(name) != nullptr; }

bool is_hidden(std::string_view name) {
  constexpr std::array<std::string_view, 8> kKnown = {
      "__MACOSX",     "__pycache__", "@eaDir",    "#recycle",
      "$RECYCLE.BIN", "lost+found",  "Thumbs.db", "System Volume Information"};
  return name.starts_with('.') || std::ranges::find(kKnown, name) != kKnown.end();
}

void pass_over_file(std::string_view name, Contents& contents) {
  const std::string extension = extension_of(name);
  const bool has_room = contents.passed_over.size() < kMostKindsPassedOver || contents.passed_over.contains(extension);
  ++contents.passed_over[!extension.empty() && has_room ? extension : "other"];
}

}  // namespace core

#include "core/data/sources/tar.hpp"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "core/data/bytes.hpp"

namespace core {
namespace {

constexpr int64_t kBlock = 512;
constexpr int64_t kMaxExtensionBytes = 1 << 20;

std::string_view text_of(std::string_view field) { return field.substr(0, field.find('\0')); }

// Negative if it is none.
int64_t number_of(std::string_view text, int base) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  int64_t number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

// GNU tar writes a size of 8 GiB or more in binary.
int64_t size_of(std::string_view header) {
  return header[124] == '\x80' ? number_at<int64_t>(header, 128, true) : number_of(header.substr(124, 12), 8);
}

// The sum of the header's bytes, with spaces in the place of the sum.
bool has_right_sum(std::string_view header) {
  const auto sum = [](std::string_view bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), 0,
                           [](int so_far, char byte) { return so_far + static_cast<uint8_t>(byte); });
  };
  const std::string_view stated = header.substr(148, 8);
  return number_of(stated, 8) == sum(header) - sum(stated) + (8 * ' ');
}

std::string name_of(std::string_view header) {
  const bool may_have_prefix = header.substr(257, 6) == std::string_view("ustar\0", 6);
  const std::string_view prefix = may_have_prefix ? text_of(header.substr(345, 155)) : "";
  return std::string(prefix).append(prefix.empty() ? "" : "/").append(text_of(header.substr(0, 100)));
}

// What headers of their own have said about the next member.
struct Extension {
  std::string name;
  int64_t bytes = -1;
  bool is_sparse = false;

  // Each record is "LENGTH KEY=VALUE\n".
  void read_pax(std::string_view records) {
    for (int64_t length = 0; (length = number_of(records, 10)) > 0 && length <= std::ssize(records);
         records.remove_prefix(length)) {
      std::string_view record = records.substr(0, length - 1);
      record.remove_prefix(record.find(' ') + 1);
      if (record.starts_with("path=")) name = text_of(record.substr(5));
      if (record.starts_with("size=")) bytes = number_of(record.substr(5), 10);
      is_sparse |= record.starts_with("GNU.sparse");
    }
  }
};

}  // namespace

bool starts_as_tar(std::string_view bytes) {
  return std::ssize(bytes) >= kBlock && has_right_sum(bytes.substr(0, kBlock));
}

void list_tar(const fs::path& path, int64_t size, const ReadAt& read,
              const std::function<void(const TarMember&)>& visit) {
  const auto refuse = [&](std::string_view text, int64_t at) {
    refuse_file(path, fmt::format("{} at byte {}", text, at), kGetAgain);
  };
  Extension extension;
  bool may_end = false;
  // Blocks of zeros end an archive, but shards that were joined with cat go on after them.
  for (int64_t at = 0; at < size || !may_end;) {
    if (size - at < kBlock) refuse("is cut off", size);
    const std::string_view header = read(at, kBlock);
    may_end = header.find_first_not_of('\0') == std::string_view::npos;
    at += kBlock;
    if (may_end) continue;
    const char type = header[156];
    const bool extends = type == 'x' || type == 'L' || type == 'g' || type == 'K';
    const int64_t bytes = !extends && extension.bytes >= 0 ? extension.bytes : size_of(header);
    if (!has_right_sum(header) || bytes < 0 || (extends && bytes > kMaxExtensionBytes))
      refuse("is damaged, or is no plain tar file: it has no sound header", at - kBlock);
    if (bytes > size - at) refuse("is cut off", size);
    if (type == 'x') extension.read_pax(read(at, bytes));
    if (type == 'L') extension.name = text_of(read(at, bytes));
    if (!extends) {
      const std::string name = extension.name.empty() ? name_of(header) : extension.name;
      if (type != '5') visit({name, at, bytes, (type == '0' || type == '\0' || type == '7') && !extension.is_sparse});
      extension = {};
    }
    at += (bytes + kBlock - 1) / kBlock * kBlock;
  }
}

}  // namespace core

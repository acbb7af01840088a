#include "core/data/sources/packed_writer.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "core/data/read_ahead.hpp"
#include "core/data/sources/packed_format.hpp"

namespace core {
namespace {

// A file that is written piece by piece under a hidden name, and is removed unless it is finished.
class Draft {
 public:
  explicit Draft(const fs::path& path) : path_(path), draft_(draft_of(path)), file_(std::fopen(draft_.c_str(), "we")) {
    check(file_ != nullptr);
  }

  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  ~Draft() {
    std::fclose(file_);
    unlink(draft_.c_str());
  }

  uint64_t size() const { return size_; }

  void append(std::string_view bytes) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
    size_ += bytes.size();
  }

  void align() { append(std::string(-size_ % kPackedAlignment, 0)); }

  void finish(std::string_view header) {
    check(std::fseek(file_, 0, SEEK_SET) == 0);
    append(header);
    check(std::fflush(file_) == 0 && fsync(fileno(file_)) == 0);
    put_in_place(draft_, path_);
  }

 private:
  void check(bool went_well) const {
    if (!went_well) throw FileError(fmt::format("cannot write {}: {}", shown(path_), std::strerror(errno)));
  }

  fs::path path_;
  fs::path draft_;
  std::FILE* file_;
  uint64_t size_ = 0;
};

StoredImage read_again(const Dataset& data, int64_t index, Buffer& buffer) {
  try {
    return data.read(index, buffer);
  } catch (const BadImage& bad) {
    throw FileError(fmt::format("{} {}", data.place(index), bad.what()));
  }
}

}  // namespace

int64_t write_packed(const Dataset& data, const std::vector<Scan::Bad>& left_out, const fs::path& path,
                     const OnProgress& progress, const std::optional<Rewriting>& rewriting) {
  std::string table;
  std::string text;
  const auto add_text = [&](const std::string& words) {
    return PackedText{text.append(words).size() - words.size(), words.size()};
  };
  // With all its images as they were, it is the same data, and a run on the source can go on with it.
  PackedHeader header{};
  header.identity = data.checksum();
  Draft draft(path);
  draft.append(bytes_of(header));
  Buffer buffer;
  std::vector<int64_t> kept;
  for (int64_t index = 0; index < data.size(); ++index) {
    if (std::ranges::binary_search(left_out, index, {}, &Scan::Bad::index)) {
      header.identity = crc_of(bytes_of(index), header.identity);
    } else {
      kept.push_back(index);
    }
  }
  std::optional<Rewriter> rewriter;
  if (rewriting) rewriter.emplace(data, kept, *rewriting);
  ReadAhead ahead(data);
  for (const int64_t index : kept) {
    ahead.keep_ahead_of(index, data.size());
    const StoredImage stored = rewriter ? rewriter->next() : read_again(data, index, buffer);
    const std::string_view bytes = stored.bytes;
    const ImageShape& shape = stored.shape;
    const uint32_t crc = crc_of(bytes);
    if (rewriter) header.identity = crc_of(bytes_of(crc), header.identity);
    table += bytes_of(PackedImage{draft.size(), static_cast<uint32_t>(bytes.size()), crc, add_text(data.name(index)),
                                  static_cast<int32_t>(data.label(index)), static_cast<uint32_t>(shape.height),
                                  static_cast<uint32_t>(shape.width), static_cast<uint16_t>(shape.channels),
                                  static_cast<uint16_t>(shape.channels == 0 ? 0 : static_cast<int>(shape.depth))});
    draft.append(bytes);
    draft.align();
    progress(++header.images);
  }
  for (const std::string& name : data.classes()) table += bytes_of(add_text(name));

  std::ranges::copy(kPackedMagic, header.magic.begin());
  header.version = kPackedVersion;
  header.classes = static_cast<uint32_t>(data.classes().size());
  header.table_at = draft.size();
  draft.append(table);
  draft.append(text);
  header.file_bytes = draft.size();
  header.crc = crc_of(text, crc_of(table, crc_of_fields(header)));
  draft.finish(bytes_of(header));
  return static_cast<int64_t>(header.file_bytes);
}

}  // namespace core

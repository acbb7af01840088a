#include "tests/data/fuzz_targets.hpp"

#include <cstring>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/sources/cifar.hpp"
#include "core/data/sources/list_reader.hpp"
#include "core/data/sources/npy_file.hpp"
#include "core/data/sources/packed_format.hpp"
#include "core/data/sources/registry.hpp"
#include "core/data/sources/tar.hpp"
#include "core/data/sources/zip_directory.hpp"
#include "tests/fuzz/checks.hpp"

namespace fuzz {
namespace {

constexpr int64_t kMostBytesDecoded = 1 << 20;
constexpr int64_t kMostImagesRead = 64;

core::FileBytes file_of(std::string_view bytes) { return {"/nowhere/file", bytes}; }
core::DataPath path_of(std::string_view bytes) { return {.path = {}, .first = file_of(bytes)}; }

// A sanitizer sees each byte that this reads, which it would not in a library.
void touch(std::string_view bytes) {
  [[maybe_unused]] static volatile char last = 0;
  for (const char byte : bytes) last = byte;
}

bool can_be_read(const std::function<core::StoredImage(core::Buffer&)>& read) {
  try {
    core::DecodeBuffers buffers;
    core::ImageReader reader(read(buffers.stored));
    const core::ImageShape shape = reader.shape();
    const core::ImageShape whole = reader.whole_shape();
    if (shape.bytes() > kMostBytesDecoded || whole.width > kMostBytesDecoded / whole.height / whole.pixel_bytes())
      return false;
    const core::Box wanted{shape.width / 3, shape.height / 3, (shape.width + 1) / 2, (shape.height + 1) / 2};
    const auto [image, left, top, shrink] = reader.read(wanted, 1 + (shape.width % 8), buffers);
    require(left <= wanted.left && left + (image.shape.width * shrink) >= wanted.right() && top <= wanted.top &&
                top + (image.shape.height * shrink) >= wanted.bottom() &&
                image.shape.pixel_bytes() == shape.pixel_bytes(),
            "a region is not what was asked for");
    touch({static_cast<const char*>(image.pixels), static_cast<size_t>(image.shape.bytes())});
    reader.assumed();
    return true;
  } catch (const core::Refusal&) {
    return false;  // the modules of lib/sslrun/codecs do not lie beside this program
  } catch (const core::BadImage&) {
    return false;
  }
}

bool opens(const std::function<std::unique_ptr<core::ImageSource>()>& open) {
  return is_accepted([&](core::Problems&) {
    const std::unique_ptr<core::ImageSource> source = open();
    source->load();
    source->checksum();
    const core::Contents& contents = source->contents;
    for (const int32_t label : contents.labels.of_images)
      require(label >= core::kNoLabel && label < std::ssize(contents.labels.classes), "a label has no class");
    for (int64_t index = std::max<int64_t>(0, contents.images - kMostImagesRead); index < contents.images; ++index) {
      touch(source->name(index));
      can_be_read([&](core::Buffer& buffer) {
        const core::StoredImage stored = source->read(index, buffer);
        require(stored.is_file() || stored.shape.bytes() == std::ssize(stored.bytes),
                "an image's shape does not fit its bytes");
        return stored;
      });
    }
  });
}

}  // namespace

bool idx(std::string_view bytes) {
  return opens([&] { return core::idx_source().open(path_of(bytes)); });
}

bool cifar(std::string_view bytes) {
  const size_t half = bytes.size() / 2;
  opens([&] { return core::open_cifar({file_of(bytes.substr(0, half)), file_of(bytes.substr(half))}); });
  return opens([&] { return core::open_cifar({file_of(bytes)}); });
}

bool npy(std::string_view bytes) {
  is_accepted([&](core::Problems&) {
    const core::NpyArray array = core::parse_npy(file_of(bytes));
    core::read_npy_labels(file_of(bytes), array.extents.empty() ? 1 : array.extents[0]);
  });
  return opens([&] { return core::npy_source().open(path_of(bytes)); });
}

bool list(std::string_view bytes) {
  return is_accepted([&](core::Problems&) {
    core::LabelList labels;
    int64_t line = 0;
    const auto exists = [](std::string_view path) { return path.starts_with("a/") && path.ends_with('g'); };
    core::looks_like_list(file_of(bytes), exists);
    core::read_list(file_of(bytes), bytes.size() % 4 == 0 ? core::ColumnNames{"path", "2"} : core::ColumnNames{},
                    exists, [&](const core::ListRow& row) {
                      require(!row.path.empty() && row.line > std::exchange(line, row.line),
                              "a row has no path, or no line of its own");
                      labels.add(row.label);
                    });
    std::move(labels).finish("none");
  });
}

bool tar(std::string_view bytes) {
  const auto read = [&](int64_t offset, int64_t count) {
    require(offset >= 0 && count >= 0 && count <= std::ssize(bytes) - offset, "a member lies outside");
    return bytes.substr(offset, count);
  };
  return is_accepted([&](core::Problems&) {
    core::list_tar("file", std::ssize(bytes), read,
                   [&](const core::TarMember& member) { read(member.offset, member.bytes); });
  });
}

bool zip(std::string_view bytes) {
  const auto read = [&](int64_t offset, int64_t count) {
    if (offset < 0 || count < 0 || count > std::ssize(bytes) - offset) throw core::BadImage("is cut off");
    return std::string(bytes.substr(offset, count));
  };
  const auto unpack = [&](const std::string& /*name*/, const core::ZipMember* member, std::string_view /*why*/) {
    if (member == nullptr || member->bytes > kMostBytesDecoded) return;
    require(member->header_at + member->packed_bytes <= std::ssize(bytes), "a member lies outside");
    core::Buffer buffer;
    touch(core::unpack_member(*member, bytes.substr(member->header_at), buffer));
  };
  return is_accepted([&](core::Problems&) { core::list_zip("file", std::ssize(bytes), read, unpack); });
}

// The table's checksum is put right first, or hardly an input would get past it.
bool packed(std::string_view bytes) {
  std::vector<char> copy(bytes.begin(), bytes.end());
  if (core::PackedHeader header{}; bytes.size() >= sizeof header) {
    std::memcpy(&header, bytes.data(), sizeof header);
    header.crc =
        core::crc_of(bytes.substr(std::min<size_t>(header.table_at, bytes.size())), core::crc_of_fields(header));
    std::memcpy(copy.data(), &header, sizeof header);
  }
  return opens([&] { return core::packed_source().open(path_of({copy.data(), copy.size()})); });
}

bool exif(std::string_view bytes) {
  const int orientation = core::exif_orientation(bytes);
  require(orientation >= 1 && orientation <= 8, "there is no such orientation");
  return orientation != 1;
}

bool image(std::string_view bytes) {
  using Rules = core::PixelRules;
  const Rules rules{
      .alpha = Rules::Alpha::kKeep, .pages = Rules::Pages::kChannels, .fill = 1, .range = core::ValueRange{0, 9}};
  can_be_read([&](core::Buffer&) { return core::StoredImage{bytes, {}, rules}; });
  const Rules stretch{.fill = 0, .bands = {0, 0}, .percentiles = core::ValueRange{1, 99}, .asinh = 0.1};
  can_be_read([&](core::Buffer&) { return core::StoredImage{bytes, {}, stretch, core::ImageTile{{9, 3, 9, 14}, 0}}; });
  if (bytes.starts_with('\xff'))
    can_be_read([&](core::Buffer&) { return core::StoredImage{bytes, {}, {.decodes_fast = true}}; });
  return can_be_read([&](core::Buffer&) { return core::StoredImage{bytes}; });
}

}  // namespace fuzz

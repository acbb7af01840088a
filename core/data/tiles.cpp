#include "core/data/tiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/data/codecs/reader.hpp"
#include "core/data/read_ahead.hpp"

namespace core {
namespace {

constexpr int64_t kWholesInChecksum = 16;
constexpr size_t kWholeBytesInChecksum = 64 << 10;
constexpr int64_t kMostTilesDecodedForOne = 32;
constexpr int64_t kPixelsDecodedUnnoticed = 4 << 20;

class TileSource : public ImageSource {
 public:
  TileSource(std::unique_ptr<ImageSource> wholes, int64_t side) : wholes_(std::move(wholes)), side_(side) {
    static std::atomic<uint64_t> sources = 0;
    first_key_ = sources++ * (kMaxImages + 1);
    const Contents& all = wholes_->contents;
    rules = wholes_->rules;
    contents = {fmt::format("tiles of {} in {}", counted(all.images, "image"), all.kind), 0, all.files, all.labels,
                all.passed_over};
    contents.doubts = all.doubts;
    contents.labels.of_images.clear();
    contents.stream = all.stream;
    Buffer buffer;
    ReadAhead ahead(all.stream, [&](int64_t whole) { wholes_->fetch(whole); });
    for (int64_t whole = 0; whole < all.images; ++whole) {
      ahead.keep_ahead_of(whole, all.images);
      contents.first_tiles.push_back(contents.images);
      const Box& size = sizes_.emplace_back(size_of(whole, buffer));
      if (size.width == 0) contents.suspects.push_back(contents.images);
      contents.images += std::min(kMaxImages + 1, tiles_along(size.width) * tiles_along(size.height));
      if (contents.images > kMaxImages) {
        throw Refusal(
            Problem{fmt::format("{} brings the tiles past the limit of {}", wholes_->place(whole), kMaxImages),
                    "raise data.tile_size, or use a part of the data"});
      }
      if (!all.labels.of_images.empty()) contents.labels.of_images.resize(contents.images, all.labels.of_images[whole]);
    }
    suspect_odd_channels();
  }

  void load() override { wholes_->load(); }
  bool needs_load() const override { return wholes_->needs_load(); }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const int64_t whole = whole_of(index);
    StoredImage stored = read_whole(whole, buffer);
    if (sizes_[whole].width == 0) {
      open_corner(stored).check_is_whole();
      throw BadImage("could not be read when it was to be cut into tiles");
    }
    stored.tile = {box_of(index), first_key_ + whole};
    return stored;
  }

  void fetch(int64_t index) const override { wholes_->fetch(whole_of(index)); }
  int64_t shard_of(int64_t index) const override { return wholes_->shard_of(whole_of(index)); }

  std::optional<ImageShape> shape() const override {
    const std::optional<ImageShape> whole = wholes_->shape();
    if (!whole) return std::nullopt;
    return ImageShape{std::min(side_, whole->height), std::min(side_, whole->width), whole->channels, whole->depth};
  }

  std::string place(int64_t index) const override { return wholes_->place(whole_of(index)) + corner_of(index); }
  std::string location(int64_t index) const override { return wholes_->location(whole_of(index)) + corner_of(index); }
  std::string name(int64_t index) const override { return wholes_->name(whole_of(index)) + corner_of(index); }

  // The images' own checksum would read some of them whole.
  uint32_t checksum() const override {
    uint32_t crc = crc_of(std::to_string(side_));
    if (wholes_->shape()) return crc_of(std::to_string(wholes_->checksum()), crc);
    const int64_t count = std::ssize(sizes_);
    for (int64_t whole = 0; whole < count; ++whole) {
      const std::string file = fs::path(wholes_->name(whole)).filename();
      crc = crc_of(fmt::format("{} {} {}", file, sizes_[whole].width, sizes_[whole].height), crc);
    }
    Buffer buffer;
    for (int64_t i = 0; i < std::min(count, kWholesInChecksum); ++i) {
      try {
        const StoredImage stored = read_whole(i * count / std::min(count, kWholesInChecksum), buffer);
        const size_t piece = std::min(stored.bytes.size(), kWholeBytesInChecksum);
        for (size_t third = 0; third <= 3; ++third)
          crc = crc_of(stored.bytes.substr((stored.bytes.size() - piece) * third / 3, piece), crc);
      } catch (const BadImage&) {
        crc = crc_of("unreadable", crc);
      }
    }
    return crc;
  }

 private:
  // A file is mapped for one tile only, so that memory does not grow with the pages that have been touched.
  StoredImage read_whole(int64_t whole, Buffer& buffer) const {
    const std::optional<fs::path> path = wholes_->own_file(whole);
    if (!path) return wholes_->read(whole, buffer);
    try {
      const FileBytes file = FileBytes::map(*path);
      return {.bytes = file.bytes, .owner = file.mapping};
    } catch (const FileError&) {
      return wholes_->read(whole, buffer);  // which says what is wrong
    }
  }

  // Any image has this tile.
  ImageReader open_corner(StoredImage stored) const {
    stored.rules = rules;
    stored.tile = {{0, 0, 1, 1}, 0};
    return ImageReader(stored);
  }

  // Empty if it cannot be read.
  Box size_of(int64_t whole, Buffer& buffer) {
    if (const std::optional<ImageShape> stated = wholes_->shape()) return {0, 0, stated->width, stated->height};
    try {
      const ImageReader reader = open_corner(read_whole(whole, buffer));
      reader.check_is_whole();
      doubt_speed(whole, reader);
      if (reader.shape().channels > 1) by_channels_[reader.shape().channels].push_back(whole);
      return {0, 0, reader.whole_shape().width, reader.whole_shape().height};
    } catch (const BadImage&) {
      return {};
    }
  }

  // Start-up then looks at them, and names those that the model cannot take.
  void suspect_odd_channels() {
    if (by_channels_.size() < 2) return;
    by_channels_.erase(std::ranges::max_element(by_channels_, {}, [](const auto& each) { return each.second.size(); }));
    for (const auto& [channels, wholes] : by_channels_) {
      for (const int64_t whole : wholes) contents.suspects.push_back(contents.first_tiles[whole]);
    }
    std::ranges::sort(contents.suspects);
  }

  void doubt_speed(int64_t whole, const ImageReader& reader) {
    const Box block = reader.block();
    const int64_t decoded = std::max(side_, block.width) * std::max(side_, block.height);
    if (decoded <= std::max(kPixelsDecodedUnnoticed, kMostTilesDecodedForOne * side_ * side_) ||
        std::exchange(has_doubted_speed_, true))
      return;
    contents.doubts.push_back(
        fmt::format("each tile of {} takes decoding {} times its own pixels, which is slow. Save such images as tiled "
                    "TIFFs, or cut "
                    "them once with ssl-run data pack --set data.tile_size={}",
                    wholes_->place(whole), decoded / (side_ * side_), side_));
  }

  int64_t tiles_along(int64_t length) const { return std::max<int64_t>(1, (length + side_ - 1) / side_); }

  int64_t whole_of(int64_t index) const {
    return std::ranges::upper_bound(contents.first_tiles, index) - contents.first_tiles.begin() - 1;
  }

  Box box_of(int64_t index) const {
    const int64_t whole = whole_of(index);
    const Box& size = sizes_[whole];
    const auto [row, column] = std::div(index - contents.first_tiles[whole], tiles_along(size.width));
    const int64_t width = std::min(side_, size.width);
    const int64_t height = std::min(side_, size.height);
    return {std::min(column * side_, size.width - width), std::min(row * side_, size.height - height), width, height};
  }

  // Nothing for an image that is its own only tile.
  std::string corner_of(int64_t index) const {
    const Box box = box_of(index);
    const Box& size = sizes_[whole_of(index)];
    return box.width == size.width && box.height == size.height ? "" : fmt::format("@{},{}", box.left, box.top);
  }

  std::unique_ptr<ImageSource> wholes_;
  int64_t side_;
  uint64_t first_key_;
  std::vector<Box> sizes_;
  std::map<int64_t, std::vector<int64_t>> by_channels_;  // the images that are not grey
  bool has_doubted_speed_ = false;
};

}  // namespace

std::unique_ptr<ImageSource> cut_into_tiles(std::unique_ptr<ImageSource> source, const Options& options) {
  if (!options.has("tile_size")) return source;
  return std::make_unique<TileSource>(std::move(source), options.integer("tile_size"));
}

}  // namespace core

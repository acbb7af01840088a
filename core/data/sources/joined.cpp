#include "core/data/sources/joined.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

class JoinedSource : public ImageSource {
 public:
  explicit JoinedSource(std::vector<std::unique_ptr<ImageSource>> parts) : parts_(std::move(parts)) {
    Names kinds;
    for (const auto& part : parts_) {
      const Contents& own = part->contents;
      if (std::ranges::count(kinds, own.kind) == 0) kinds.push_back(own.kind);
      firsts_.push_back(contents.images);
      contents.files.insert(contents.files.end(), own.files.begin(), own.files.end());
      contents.doubts.insert(contents.doubts.end(), own.doubts.begin(), own.doubts.end());
      for (const auto& [kind, count] : own.passed_over) contents.passed_over[kind] += count;
      for (const int64_t index : own.suspects) contents.suspects.push_back(contents.images + index);
      check_count(own.files.at(0), contents.images += own.images);
    }
    contents.kind = fmt::format("{} sources ({})", parts_.size(), listed(kinds));
    join_labels();
    if (!stated_shape()) load_parts();  // some of their images will be looked at
  }

  void load() override { load_parts(); }
  bool needs_load() const override { return !is_loaded_ && std::ranges::any_of(parts_, &ImageSource::needs_load); }
  std::optional<ImageShape> shape() const override { return stated_shape(); }

  StoredImage read(int64_t index, Buffer& buffer) const override { return part_of(index).read(within(index), buffer); }
  void fetch(int64_t index) const override { part_of(index).fetch(within(index)); }
  int64_t shard_of(int64_t index) const override { return first_of(index) + part_of(index).shard_of(within(index)); }
  int64_t sample_near(int64_t index) const override {
    return first_of(index) + part_of(index).sample_near(within(index));
  }
  std::optional<fs::path> own_file(int64_t index) const override { return part_of(index).own_file(within(index)); }
  std::string place(int64_t index) const override { return part_of(index).place(within(index)); }
  std::string location(int64_t index) const override { return part_of(index).location(within(index)); }
  std::string name(int64_t index) const override { return part_of(index).name(within(index)); }

  uint32_t checksum() const override {
    uint32_t crc = 0;
    for (const auto& part : parts_) crc = crc_of(fmt::format("{:08x}", part->checksum()), crc);
    return crc;
  }

 private:
  size_t number_of_part(int64_t index) const { return std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1; }
  const ImageSource& part_of(int64_t index) const { return *parts_[number_of_part(index)]; }
  int64_t first_of(int64_t index) const { return firsts_[number_of_part(index)]; }
  int64_t within(int64_t index) const { return index - first_of(index); }

  std::optional<ImageShape> stated_shape() const {
    const std::optional<ImageShape> first = parts_[0]->shape();
    return std::ranges::all_of(parts_, [&](const auto& part) { return part->shape() == first; }) ? first : std::nullopt;
  }

  void load_parts() {
    if (std::exchange(is_loaded_, true)) return;
    for (const auto& part : parts_) part->load();
  }

  void join_labels() {
    LabelList all;
    const Labels* lacking = nullptr;
    for (const auto& part : parts_) {
      const Labels& own = part->contents.labels;
      if (lacking == nullptr && !own.why_missing.empty() && part->contents.images > 0) lacking = &own;
      for (int64_t index = 0; index < part->contents.images; ++index) {
        const int32_t label = own.of_images.empty() ? kNoLabel : own.of_images[index];
        all.add(label == kNoLabel ? std::string_view() : own.classes[label]);
      }
    }
    contents.labels = std::move(all).finish("");
    if (lacking == nullptr) return;
    contents.labels.why_missing = lacking->why_missing;
    contents.labels.fix = lacking->fix;
  }

  std::vector<std::unique_ptr<ImageSource>> parts_;
  std::vector<int64_t> firsts_;  // the index of each part's first image
  bool is_loaded_ = false;
};

}  // namespace

std::unique_ptr<ImageSource> join_sources(std::vector<std::unique_ptr<ImageSource>> parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  return std::make_unique<JoinedSource>(std::move(parts));
}

}  // namespace core

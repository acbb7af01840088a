// A zip archive is read as the folder that it was made of, without being unpacked.
#include <fmt/format.h>

#include <algorithm>

#include "core/data/sources/class_folders.hpp"
#include "core/data/sources/containers.hpp"
#include "core/data/sources/joined.hpp"
#include "core/data/sources/zip_directory.hpp"
#include "core/data/stream/stream.hpp"

namespace core {
namespace {

// With a slash at its end, unless it is empty.
std::string_view folder_of_all_images(const FileTable& files) {
  std::optional<std::string_view> shared;
  for (int64_t index = 0; index < files.size(); ++index) {
    const std::string_view name = files.name(index);
    if (!has_image_extension(name) || has_hidden_part(name)) continue;
    const std::string_view same = name.substr(0, std::ranges::mismatch(name, shared.value_or(name)).in1 - name.begin());
    shared = same.substr(0, same.rfind('/') + 1);
  }
  return shared.value_or("");
}

class ZipArchive : public ImageSource {
 public:
  // Of several archives, each may hold one class, so the last folder that its images share is then kept.
  ZipArchive(DataFile file, const DataPath& data) : file_(std::move(file)), stream_(data.stream) {
    contents = {"a zip archive", 0, {file_.path()}};
    FileTable all;
    std::deque<ZipMember> members;
    list(all, members);
    root_ = data.inner.empty() || data.inner.ends_with('/') ? data.inner : data.inner + "/";
    if (root_.empty()) root_ = folder_of_all_images(all);
    if (!data.is_file() && data.inner.empty() && is_one_folder(all))
      root_.erase(root_.rfind('/', root_.size() - 2) + 1);

    FileTable within;
    std::vector<uint32_t> places;
    for (int64_t index = 0; index < all.size(); ++index) {
      if (!all.name(index).starts_with(root_)) continue;
      within.add(all.name(index).substr(root_.size()), all.bytes(index));
      places.push_back(static_cast<uint32_t>(index));
    }
    if (places.empty() && !root_.empty())
      refuse_file(file_.path(), "has no folder " + in_quotes(data.inner), "correct what comes after the #");
    for (const uint32_t place : read_as_folder(within, file_.path(), FormatChoice(data.options), files_, contents))
      members_.push_back(members[places[place]]);
    if (file_.is_remote() && contents.images > 0) stream_->expect_ranges(file_.bytes(), /*is_shard=*/false);
    doubt_splits();
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const ZipMember& member = members_[index];
    check_stored_size(member.bytes);
    thread_local Buffer deflated;
    const std::string_view stored =
        stream_->read(file_, member.header_at, extent_of(member), member.is_deflated ? deflated : buffer);
    return {unpack_member(member, stored, buffer)};
  }

  void fetch(int64_t index) const override {
    stream_->fetch(file_, members_[index].header_at, extent_of(members_[index]));
  }

  std::string name(int64_t index) const override { return std::string(files_.name(index)); }
  std::string place(int64_t index) const override {
    return fmt::format("{}#{}{}", shown(file_.path()), root_, files_.name(index));
  }
  uint32_t checksum() const override { return files_.checksum(*this); }

 private:
  void list(FileTable& all, std::deque<ZipMember>& members) {
    const auto add = [&](const std::string& name, const ZipMember* member, std::string_view why_unreadable) {
      if (member == nullptr) {
        ++contents.passed_over["link or special file"];
        return;
      }
      if (!why_unreadable.empty() && has_image_extension(name)) {
        refuse_file(file_.path(), fmt::format("has the member {}, which {}", in_quotes(name), why_unreadable),
                    "unpack it with unzip or 7z, and name the folder; or pack that again with zip -r");
      }
      all.add(std::string_view(name).substr(name.starts_with("./") ? 2 : name.starts_with('/') ? 1 : 0), member->bytes);
      members.push_back(*member);
      starts_.push_back(member->header_at);
    };
    const int64_t directory_at = list_zip(
        file_.path(), file_.bytes(), [&](int64_t offset, int64_t bytes) { return file_.read(offset, bytes); }, add);
    starts_.push_back(directory_at + 1);
    std::ranges::sort(starts_);
  }

  bool is_one_folder(const FileTable& all) const {
    for (int64_t index = 0; index < all.size(); ++index) {
      const std::string_view name = all.name(index);
      if (has_image_extension(name) && !has_hidden_part(name) && name.rfind('/') + 1 != root_.size()) return false;
    }
    return !root_.empty();
  }

  // Up to the next member, since only its own header tells how long that is.
  int64_t extent_of(const ZipMember& member) const {
    constexpr int64_t kMostHeaderBytes = 30 + (2 * 0xffff);
    return std::min(*std::ranges::upper_bound(starts_, member.header_at) - member.header_at,
                    member.packed_bytes + kMostHeaderBytes);
  }

  void doubt_splits() {
    const Names& classes = contents.labels.classes;
    const auto train =
        std::ranges::find_if(classes, [](auto& name) { return splits_named_in({name}) == Names{"train"}; });
    if (splits_named_in(classes).size() < 2 || train == classes.end()) return;
    contents.doubts.push_back(
        fmt::format("its folders {} are taken for classes. To read one of them, name it, as in {}", listed(classes),
                    shell_word(shown(file_.path()) + "#" + root_ + *train)));
  }

  DataFile file_;
  std::shared_ptr<Stream> stream_;
  std::string root_;  // the folder within it that is read
  FileTable files_;
  std::deque<ZipMember> members_;
  std::vector<int64_t> starts_;  // of all the members, and just past that of the directory
};

std::unique_ptr<ImageSource> open_zips(const DataPath& data) {
  std::vector<std::unique_ptr<ImageSource>> archives;
  for (const DataFile& file : data_files_of(data)) {
    if (extension_of(file.path()) == ".npz")
      refuse_file(file.path(), "is an .npz archive, expected one array",
                  "unpack it with unzip, and name the images' .npy");
    archives.push_back(std::make_unique<ZipArchive>(file, data));
  }
  return join_sources(std::move(archives));
}

}  // namespace

SourceSpec zip_source() {
  return {.description = "a zip archive",
          .recognises =
              [](const DataPath& data) {
                return data.first.bytes.starts_with("PK\3\4") || data.first.bytes.starts_with("PK\5\6") ||
                       data.first.bytes.starts_with("PK\7\b");
              },
          .open = open_zips,
          .reads_urls = true};
}

}  // namespace core

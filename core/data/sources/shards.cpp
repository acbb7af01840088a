// Uncompressed tar files in the WebDataset convention: neighbouring members whose names agree up to the first dot of
// their last part, or up to the last, are one sample. Its first image is used, and its .cls member holds its label.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/format_choice.hpp"
#include "core/data/sources/registry.hpp"
#include "core/data/sources/tar.hpp"

namespace core {
namespace {

constexpr int64_t kMaxLabelBytes = 256;
constexpr const char* kFurtherImage = "further image of a sample";

// Where the ending of a label's file starts.
std::optional<size_t> label_ending_in(std::string_view name) {
  return name.ends_with(".cls") || name.ends_with(".cls.txt") ? std::optional(name.rfind(".cls")) : std::nullopt;
}

bool has_hidden_part(const fs::path& name) {
  return std::ranges::any_of(name, [](const fs::path& part) { return part != "." && is_hidden(part.native()); });
}

class Shards : public ImageSource {
 public:
  Shards(const std::vector<fs::path>& shards, const Options& options)
      : ends_at_last_dot_(options.has("sample_name") && options.text("sample_name") == "last_dot"), formats_(options) {
    contents = {"tar shards", 0, shards};
    LabelList labels;
    for (const fs::path& shard : shards) {
      firsts_.push_back(files_.size());
      add(shard, labels);
    }
    check_count(shards.at(0), files_.size());
    contents.images = files_.size();
    contents.suspects = files_.suspects();
    const int64_t without = labels.first_without();
    contents.labels = std::move(labels).finish(without < 0 ? "" : place_of(without) + " has no .cls member beside it");
    if (without >= 0 && has_stray_label_) {
      contents.labels.fix =
          "name each .cls like its image up to the first dot, and put it next to it, as tar --sort=name does";
    }
    if (!further_image_.empty() && !options.has("sample_name")) contents.doubts.push_back(doubt_of_dots());
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    return read_stored(shard_of(index), buffer, offsets_[index], files_.bytes(index));
  }

  std::string name(int64_t index) const override {
    return fmt::format("{}#{}", shard_of(index).filename().string(), files_.name(index));
  }
  std::string place(int64_t index) const override { return place_of(index); }
  uint32_t checksum() const override { return files_.checksum(*this); }

 private:
  struct Sample {
    std::string key;
    std::optional<std::string> image{};           // what lies between the key and its extension
    std::map<std::string, std::string> labels{};  // by the same

    // Beside "a.1.jpg", that is "a.cls", or else "a.1.cls".
    std::string label() const {
      const auto found = labels.contains("") ? labels.begin() : labels.find(*image);
      return found != labels.end() ? found->second : "";
    }
  };

  std::string doubt_of_dots() const {
    return fmt::format(
        "files whose names agree up to the first dot are one sample, whose first image is used. That leaves out {}, "
        "such as {}. Set data.sample_name to last_dot to use them all, or to first_dot to accept this",
        counted(contents.passed_over.at(kFurtherImage), "image"), further_image_);
  }

  std::string_view key_of(std::string_view name) const {
    const size_t first_dot = name.find('.', name.rfind('/') + 1);
    if (!ends_at_last_dot_ || first_dot == std::string_view::npos) return name.substr(0, first_dot);
    return name.substr(0, label_ending_in(name).value_or(name.rfind('.')));
  }

  const fs::path& shard_of(int64_t index) const {
    return contents.files[std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1];
  }
  std::string place_of(int64_t index) const { return fmt::format("{}#{}", shown(shard_of(index)), files_.name(index)); }

  void add(const fs::path& shard, LabelList& labels) {
    const Descriptor file(shard, O_RDONLY | O_NONBLOCK);
    std::string part;
    const ReadAt read = [&](int64_t offset, int64_t bytes) -> std::string_view {
      part.resize(static_cast<size_t>(bytes));
      if (pread(file.number(), part.data(), part.size(), offset) != bytes)
        refuse_file(shard, "cannot be read", kGetAgain);
      return part;
    };
    Sample sample;
    const auto start_sample = [&](std::string_view key) {
      if (sample.image) labels.add(sample.label());
      has_stray_label_ |= !sample.labels.empty() && (!sample.image || sample.label().empty());
      sample = {std::string(key)};
    };
    list_tar(shard, lseek(file.number(), 0, SEEK_END), read, [&](const TarMember& member) {
      if (has_hidden_part(member.name) || !member.is_file) {
        ++contents.passed_over[member.is_file ? "hidden" : "link or special file"];
        return;
      }
      const std::string_view key = key_of(member.name);
      if (key != sample.key) start_sample(key);
      add_member(member, member.name.substr(key.size()), read, sample);
    });
    start_sample("");
  }

  void add_member(const TarMember& member, std::string_view suffix, const ReadAt& read, Sample& sample) {
    if (const std::optional<size_t> ending = label_ending_in(suffix); ending && member.bytes <= kMaxLabelBytes) {
      const std::string_view text = read(member.offset, member.bytes);
      sample.labels[std::string(suffix.substr(0, *ending))] = text.substr(0, text.find_last_not_of(" \r\n") + 1);
    } else if (!formats_.takes_name(suffix)) {
      pass_over_file(suffix, contents);
    } else if (sample.image) {
      if (contents.passed_over[kFurtherImage]++ == 0) further_image_ = member.name;
    } else {
      sample.image = suffix.substr(0, suffix.rfind('.'));
      files_.add(member.name, member.bytes);
      offsets_.push_back(member.offset);
    }
  }

  bool ends_at_last_dot_;
  FormatChoice formats_;
  bool has_stray_label_ = false;
  std::string further_image_;  // the first
  FileTable files_;
  std::deque<int64_t> offsets_;
  std::vector<int64_t> firsts_;  // the index of each shard's first image
};

// Every folder is asked, and one may hold a million images, so no path is made of each name.
std::vector<fs::path> shards_in(const fs::path& folder) {
  std::vector<fs::path> shards;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    if (extension_of(entry->d_name) == ".tar" && !is_hidden(entry->d_name)) shards.push_back(folder / entry->d_name);
  }
  std::ranges::sort(shards);
  return shards;
}

bool has_shards(const DataPath& data) {
  if (data.is_folder()) return !shards_in(data.path).empty();
  return starts_as_tar(data.first.bytes) || extension_of(data.first.path.native()) == ".tar";
}

// A folder of images often still holds the archives that they came from.
std::unique_ptr<ImageSource> open_shards(const DataPath& data) {
  if (!data.is_folder()) return std::make_unique<Shards>(data.files, data.options);
  std::unique_ptr<ImageSource> folder = folder_source().open(data);
  const auto tars = folder->contents.passed_over.find(".tar");
  if (tars == folder->contents.passed_over.end() || tars->second <= folder->contents.images) return folder;
  return std::make_unique<Shards>(shards_in(data.path), data.options);
}

}  // namespace

SourceSpec shards_source() { return {.description = "tar shards", .recognises = has_shards, .open = open_shards}; }

}  // namespace core

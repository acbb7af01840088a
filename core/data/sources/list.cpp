#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/list_text.hpp"

namespace core {
namespace {

// What spreadsheets and data frames write in a cell that has no value.
bool means_none(std::string_view label) {
  constexpr std::array<std::string_view, 7> kKnown = {"NaN", "nan", "n/a", "N/A", "#N/A", "NULL", "<NA>"};
  return std::ranges::find(kKnown, label) != kKnown.end() || (label.starts_with('#') && label.ends_with('!'));
}

// "cat", "Cat" and "cat." in one list are most likely one class, and to score them as three would be silently wrong.
// Single letters are left alone, since in handwriting "a" and "A" are two.
std::string why_unclear(const Names& classes) {
  std::map<std::string, std::string_view> seen;
  for (const std::string& name : classes) {
    const auto [other, is_new] = seen.emplace(lower_case(name.substr(0, name.find_last_not_of('.') + 1)), name);
    if (!is_new && other->first.size() > 2)
      return fmt::format("it spells a class both as {} and as {}", in_quotes(other->second), in_quotes(name));
  }
  return "";
}

class List : public ImageSource {
 public:
  explicit List(const FileBytes& file) : list_(file.path), folder_(file.path.parent_path().string() + "/") {
    LabelList labels;
    std::string why = read_list(
        file, [&](std::string_view path) { return find(path).bytes >= 0; },
        [&](const ListRow& row) {
          const Found found = find(row.path);
          if (found.bytes < 0 && !is_plain_text(row.path)) {
            refuse_file(list_, fmt::format("has a path in line {} that is not UTF-8, and names no file", row.line),
                        "save the list as UTF-8; spreadsheets call that CSV UTF-8");
          }
          files_.add(found.name, std::max<int64_t>(0, found.bytes));
          lines_.push_back(static_cast<uint32_t>(row.line));
          labels.add(means_none(row.label) ? "" : row.label);
        });
    check_count(list_, files_.size());
    if (why.empty() && labels.first_without() >= 0)
      why = fmt::format("line {} has none", lines_[labels.first_without()]);
    contents = {"a file list", files_.size(), {list_}, std::move(labels).finish(why), {}, files_.suspects()};
    if (why.empty()) contents.labels.why_missing = why_unclear(contents.labels.classes);
    if (files_.size() > 0) contents.files.push_back(resolve_path(name(0), folder_));
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    return read_stored(path_of(files_.name(index)), buffer);
  }
  std::string name(int64_t index) const override { return std::string(files_.name(index)); }
  uint32_t checksum() const override { return files_.checksum(*this); }

  std::string place(int64_t index) const override {
    return fmt::format("{} (line {} of {})", shown(resolve_path(name(index), folder_)), lines_[index], shown(list_));
  }

 private:
  struct Found {
    std::string name;
    int64_t bytes;  // -1 if there is no such file
  };

  std::string path_of(std::string_view name) const {
    if (name.starts_with("~/")) return resolve_path(std::string(name), {});
    return name.starts_with('/') ? std::string(name) : folder_ + std::string(name);
  }

  // Backslashes part folders, unless there is a file that has them in its name.
  Found find(std::string_view written) const {
    std::string name(written);
    struct stat status{};
    if (stat(path_of(name).c_str(), &status) == 0 && S_ISREG(status.st_mode)) return {name, status.st_size};
    if (name.find('\\') == std::string::npos) return {name, -1};
    std::ranges::replace(name, '\\', '/');
    return find(name);
  }

  fs::path list_;
  std::string folder_;  // with a slash at its end
  FileTable files_;
  std::deque<uint32_t> lines_;
};

}  // namespace

std::unique_ptr<ImageSource> open_list(const FileBytes& file) { return std::make_unique<List>(file); }

}  // namespace core

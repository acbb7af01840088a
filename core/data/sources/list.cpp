// Paths, one a line, with or without labels; list_reader.hpp has the forms.
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/list_reader.hpp"

namespace core {
namespace {

// Where the paths of one list lead.
class ListedFiles {
 public:
  struct Found {
    std::string name;
    int64_t bytes;  // -1 if there is no such file
  };

  explicit ListedFiles(const fs::path& list) : folder_(list.parent_path().string() + "/") {}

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

  FileExists exists() const {
    return [this](std::string_view path) { return !path.empty() && find(path).bytes >= 0; };
  }

 private:
  std::string folder_;  // with a slash at its end
};

// In lower case, with one plain space for any run of spaces, and without full stops at the end.
std::string plain_spelling(std::string_view name) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string plain;
  for (name = name.substr(0, name.find_last_not_of('.') + 1); !name.empty();) {
    const bool is_no_break = name.starts_with(kNoBreakSpace);
    const char letter = is_no_break ? ' ' : name[0];
    if (letter != ' ' || !plain.ends_with(' ')) plain += letter;
    name.remove_prefix(is_no_break ? kNoBreakSpace.size() : 1);
  }
  return lower_case(std::move(plain));
}

// "cat", "Cat" and "cat." in one list are most likely one class, and to score them as three would be silently wrong.
// Single letters are left alone, since in handwriting "a" and "A" are two.
void check_spellings(Labels& labels) {
  std::map<std::string, std::string_view> seen;
  for (const std::string& name : labels.classes) {
    const auto [other, is_new] = seen.emplace(plain_spelling(name), name);
    if (is_new || other->first.size() <= 2) continue;
    labels.why_missing =
        fmt::format("it spells a class both as {} and as {}", in_quotes(other->second), in_quotes(name));
    labels.fix = "spell each class in one way; case, a full stop and no-break spaces all count";
    return;
  }
}

class ListSource : public ImageSource {
 public:
  ListSource(const FileBytes& file, const ColumnNames& names) : list_(file.path), listed_(file.path) {
    LabelList labels;
    std::string why;
    std::string fix;
    const LabelColumn column = read_list(file, names, listed_.exists(), [&](const ListRow& row) {
      add_file(row);
      const std::string_view label = is_missing_value(row.label) ? "" : row.label;
      if (labels.add(label) || !why.empty()) return;
      why = fmt::format("line {} has {}", row.line,
                        label.empty() ? "none" : in_quotes(label) + ", and a negative number stands for no label");
      if (!label.empty()) fix = "give it a label; if that number is a class, number the classes from 0, or name them";
    });
    check_count(list_, files_.size());
    contents = {"a file list", files_.size(), {list_}, {}, {}, files_.suspects()};
    contents.labels = std::move(labels).finish(column.column ? why : column.why_none);
    contents.labels.fix = column.column ? fix : column.fix;
    if (contents.labels.why_missing.empty()) check_spellings(contents.labels);
    if (files_.size() > 0) contents.files.push_back(resolved(0));
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    return read_stored(listed_.path_of(files_.name(index)), buffer);
  }
  std::optional<fs::path> own_file(int64_t index) const override { return listed_.path_of(files_.name(index)); }
  std::string name(int64_t index) const override { return std::string(files_.name(index)); }
  uint32_t checksum() const override { return files_.checksum(*this); }

  std::string location(int64_t index) const override { return shown(resolved(index)); }
  std::string place(int64_t index) const override {
    return fmt::format("{} (line {} of {})", location(index), lines_[index], shown(list_));
  }

 private:
  fs::path resolved(int64_t index) const { return resolve_path(std::string(files_.name(index)), list_.parent_path()); }

  void add_file(const ListRow& row) {
    const auto [name, bytes] = listed_.find(row.path);
    if (bytes < 0 && !is_plain_text(row.path)) {
      refuse_file(list_, fmt::format("has a path in line {} that is not UTF-8, and names no file", row.line),
                  "save the list as UTF-8; spreadsheets call that CSV UTF-8");
    }
    files_.add(name, std::max<int64_t>(0, bytes));
    lines_.push_back(static_cast<uint32_t>(row.line));
  }

  fs::path list_;
  ListedFiles listed_;
  FileTable files_;
  std::deque<uint32_t> lines_;
};

}  // namespace

SourceSpec list_source() {
  return {.description = "a list of image files in UTF-8",
          .recognises =
              [](const DataPath& data) {
                return data.is_file() && looks_like_list(data.first, ListedFiles(data.first.path).exists());
              },
          .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> {
            const auto column = [&](const char* key) { return data.options.has(key) ? data.options.text(key) : ""; };
            return std::make_unique<ListSource>(data.first,
                                                ColumnNames{column("columns.path"), column("columns.label")});
          }};
}

}  // namespace core

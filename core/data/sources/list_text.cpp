#include "core/data/sources/list_text.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <set>

#include "core/data/bytes.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

constexpr int kRowsTried = 64;
constexpr size_t kMaxColumns = 1024;
constexpr size_t kMaxCellBytes = 1 << 16;
constexpr char kWholeLine = '\n';
constexpr std::array kDelimiters = {',', ';', '\t', '|', kWholeLine, ' '};
constexpr std::array<std::string_view, 12> kLabelHeadings = {"label",     "labels",   "class",  "class_name",
                                                             "classname", "category", "target", "y",
                                                             "class_id",  "label_id", "cls",    "species"};

std::string from_utf16(std::string_view bytes) {
  std::u16string units;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) units += number_at<char16_t>(bytes, at, bytes[0] == '\xfe');
  return boost::locale::conv::utf_to_utf<char>(units);
}

// Without spaces of any kind, the marks that joined files have inside, and the one that DOS ends a file with.
std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 6> kBlanks = {" ", "\t", "\x1a", "\u00a0", "\u200b", "\ufeff"};
  for (size_t size = 0; std::exchange(size, text.size()) != text.size();) {
    for (const std::string_view blank : kBlanks) {
      while (text.starts_with(blank)) text.remove_prefix(blank.size());
      while (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

class Rows {
 public:
  Rows(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  bool next() {
    if (rest_.empty()) return false;
    line_ = lines_passed_ + 1;
    cells_.clear();
    while (true) {
      std::string cell = next_cell();
      if (cells_.size() < kMaxColumns) cells_.push_back(std::move(cell));
      if (rest_.empty() || take_line_end()) break;
      rest_.remove_prefix(1);
    }
    if (delimiter_ == ' ' && cells_.size() == 1) part_at_spaces();
    return true;
  }

  int64_t line() const { return line_; }
  const Names& cells() const { return cells_; }
  std::string_view cell(size_t column) const { return column < cells_.size() ? std::string_view(cells_[column]) : ""; }

 private:
  bool take_line_end() {
    if (rest_[0] != '\r' && rest_[0] != '\n') return false;
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++lines_passed_;
    return true;
  }

  // What is within quotes, if the cell starts with one that is closed. It may span lines.
  std::optional<std::string> take_quoted() {
    const size_t open = rest_.find_first_not_of(' ');
    if (open == std::string_view::npos || rest_[open] != '"') return std::nullopt;
    std::string cell;
    for (size_t at = open + 1; at < rest_.size() && cell.size() < kMaxCellBytes; cell += rest_[at++]) {
      if (rest_[at] != '"') continue;
      ++at;
      if (rest_.substr(at).starts_with('"')) continue;  // two stand for one
      lines_passed_ += std::ranges::count(cell, '\n');
      rest_.remove_prefix(at);
      return cell;
    }
    return std::nullopt;
  }

  std::string next_cell() {
    std::string cell = take_quoted().value_or("");
    const char delimiter = delimiter_ == ' ' ? kWholeLine : delimiter_;
    const auto ends = [&](char letter) { return letter == delimiter || letter == '\n' || letter == '\r'; };
    const auto size = static_cast<size_t>(std::ranges::find_if(rest_, ends) - rest_.begin());
    cell += rest_.substr(0, std::min(size, kMaxCellBytes));
    rest_.remove_prefix(size);
    return std::string(trimmed(cell));
  }

  // Both the path and the label may have spaces, so the path ends with its extension if it has one.
  void part_at_spaces() {
    const std::string line = cells_[0];
    size_t end = has_image_extension(line) ? std::string::npos : line.find_last_of(" \t");
    for (size_t at = 0; at < line.size(); ++at) {
      const std::string_view before = std::string_view(line).substr(0, at);
      if ((line[at] == ' ' || line[at] == '\t') && has_image_extension(before.substr(at - std::min<size_t>(at, 8))))
        end = at;
    }
    if (end == std::string::npos) return;
    cells_ = {std::string(trimmed(line.substr(0, end))), std::string(trimmed(line.substr(end)))};
  }

  std::string_view rest_;
  char delimiter_;
  Names cells_;
  int64_t line_ = 0;
  int64_t lines_passed_ = 0;
};

struct Form {
  char delimiter = 0;
  size_t path_column = 0;
};

using Exists = std::function<bool(std::string_view)>;

// Rows are counted from the first that names an image, since a title or blank rows may be many.
Form find_form(std::string_view text, const Exists& exists) {
  Form best;
  int best_score = 0;
  for (const char delimiter : kDelimiters) {
    std::map<size_t, int> scores;
    Rows rows(text, delimiter);
    for (int tried = 0, read = 0; tried < kRowsTried && read < 4 * kRowsTried && rows.next(); ++read) {
      for (size_t column = 0; column < rows.cells().size(); ++column) {
        const std::string_view cell = rows.cell(column);
        const int score = cell.empty() ? 0 : (exists(cell) ? 2 : 0) + (has_image_extension(cell) ? 1 : 0);
        if (score > 0) scores[column] += score;
      }
      tried += scores.empty() ? 0 : 1;
    }
    for (const auto& [column, score] : scores) {
      if (score <= best_score) continue;
      best = {delimiter, column};
      best_score = score;
    }
  }
  return best;
}

std::string as_heading(std::string text) {
  std::ranges::replace(text, ' ', '_');
  return lower_case(std::move(text));
}

// Columns that tell of an image, and are no classes.
constexpr std::array<std::string_view, 12> kOtherHeadings = {"id",   "index", "idx",    "row",  "number", "caption",
                                                             "text", "width", "height", "size", "split",  "url"};

// The one that is so headed, or else the only other one in use. A column without a heading among columns that have one
// holds a data frame's row numbers. `rows` is at the first image.
std::optional<size_t> find_label_column(const Names& header, Rows rows, size_t path_column, std::string& why_not) {
  for (const std::string_view heading : kLabelHeadings) {
    for (size_t column = 0; column < header.size(); ++column) {
      if (column != path_column && as_heading(header[column]) == heading) return column;
    }
  }
  std::set<size_t> used;
  for (int tried = 0; tried == 0 || (tried < kRowsTried && rows.next()); ++tried) {
    for (size_t column = 0; column < rows.cells().size() && !rows.cell(path_column).empty(); ++column) {
      const bool numbers_rows = column == 0 && header.size() > 1 && header[0].empty();
      const bool is_other =
          column < header.size() && std::ranges::count(kOtherHeadings, as_heading(header[column])) > 0;
      if (column != path_column && !numbers_rows && !is_other && !rows.cell(column).empty()) used.insert(column);
    }
  }
  if (used.size() == 1) return *used.begin();
  why_not = used.empty() && header.size() <= 1 ? "its lines hold paths alone"
                                               : "of its further columns, none is headed label";
  return std::nullopt;
}

}  // namespace

std::string read_list(const FileBytes& file, const Exists& exists, const std::function<void(const ListRow&)>& visit) {
  const bool is_utf16 = file.bytes.starts_with("\xff\xfe") || file.bytes.starts_with("\xfe\xff");
  const std::string converted = is_utf16 ? from_utf16(file.bytes) : "";
  std::string_view text = is_utf16 ? converted : file.bytes;
  if (text.starts_with("\ufeff")) text.remove_prefix(std::string_view("\ufeff").size());
  const auto [delimiter, path_column] = text.find('\0') == std::string_view::npos ? find_form(text, exists) : Form{};
  if (delimiter == 0) {
    refuse_file(
        file.path,
        "is of no known kind, expected a list of image files, tar shards, or an IDX, CIFAR, .npy or packed file",
        "name one of those, or a folder of images; a list is UTF-8 text with one path a line");
  }

  Rows rows(text, delimiter);
  const auto is_comment = [&] { return rows.cell(0).starts_with('#') && !exists(rows.cell(path_column)); };
  const auto names_image = [&](std::string_view path) {
    return !path.empty() && (has_image_extension(path) || exists(path));
  };
  Names header;
  while (rows.next() && (is_comment() || !names_image(rows.cell(path_column)))) {
    if (!rows.cell(path_column).empty()) header = rows.cells();
  }
  std::string why_unlabelled;
  const std::optional<size_t> label_column = find_label_column(header, rows, path_column, why_unlabelled);
  do {
    const std::string_view path = rows.cell(path_column);
    const std::string_view label = label_column ? rows.cell(*label_column) : "";
    if (!path.empty() && !is_comment() && rows.cells() != header) visit({rows.line(), path, label});
  } while (rows.next());
  return why_unlabelled;
}

}  // namespace core

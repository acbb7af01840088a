#include "core/data/sources/list_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>

#include "core/data/bytes.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

constexpr std::array kDelimiters = {',', ';', '\t', '|', ' '};
constexpr int kMaxLinesBeforeImages = 256;

// As UTF-8, which `converted` holds if the file does not. Excel's "Unicode text" and PowerShell's `>` write UTF-16.
std::string_view text_of_list(std::string_view bytes, std::string& converted) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    std::u16string units;
    for (size_t at = 0; at + 1 < bytes.size(); at += 2) units += number_at<char16_t>(bytes, at, bytes[0] == '\xfe');
    bytes = converted = boost::locale::conv::utf_to_utf<char>(units);
  }
  constexpr std::string_view kByteOrderMark = "\ufeff";
  return bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// The row that starts at the same place as `line`, under a delimiter.
Names cells_under(char delimiter, const CsvRows& line) {
  CsvRows row(line.from_here(), delimiter);
  row.next();
  return row.cells();
}

// The delimiter under which one of the line's first `columns` cells is a path. If several would do, it is the one that
// gives the earliest column, since the others part what is within a later cell. Spaces come last, as any cell has them.
std::optional<char> delimiter_of(const CsvRows& line, std::string_view written, size_t columns,
                                 const FileExists& is_path) {
  const bool spans_lines = std::ranges::count(written, '"') % 2 == 1;
  std::optional<char> found;
  for (const char delimiter : kDelimiters) {
    if ((found && delimiter == ' ') || (!spans_lines && written.find(delimiter) == std::string_view::npos)) continue;
    const Names cells = cells_under(delimiter, line);
    for (size_t column = 0; cells.size() > 1 && column < std::min(columns, cells.size()); ++column) {
      if (!is_path(cells[column])) continue;
      found = delimiter;
      columns = column;
    }
  }
  return found;
}

// The first line that has to be split to give a path decides. One that is itself a file's name never has to, whatever
// commas are in it, and shows that paths stand first.
std::optional<char> first_delimiter(std::string_view text, const FileExists& exists, const FileExists& is_path) {
  bool has_bare_path = false;
  for (CsvRows line(text, kWholeLine); line.next();) {
    const std::string_view written = line.from_here().substr(0, line.from_here().find_first_of("\r\n"));
    if (written.empty() || written.starts_with("# ")) continue;
    has_bare_path = has_bare_path || (!written.starts_with('\t') && exists(line.cell(0)));
    const std::optional<char> found = delimiter_of(line, written, has_bare_path ? 1 : SIZE_MAX, is_path);
    if (found && !exists(line.cell(0))) return found;
  }
  return has_bare_path ? std::optional(kWholeLine) : std::nullopt;
}

// Where no file exists, extensions show which paths to report as missing.
char find_delimiter(std::string_view text, const FileExists& exists) {
  if (const std::optional<char> found = first_delimiter(text, exists, exists)) return *found;
  return first_delimiter(text, exists, has_image_extension).value_or(kWholeLine);
}

// A row too short to have a path is passed over, as a footer is, and must not take an image with it.
void check_holds_no_image(const ListTable& table, const CsvRows& row) {
  for (size_t column = 0; column < row.cells().size(); ++column) {
    if (!has_image_extension(row.cell(column)) || !table.exists(row.cell(column))) continue;
    refuse_file(table.file,
                fmt::format("names an image in column {} of line {}, expected it in column {}", column + 1, row.line(),
                            table.path_column + 1),
                "give that line the columns of the others");
  }
}

}  // namespace

bool looks_like_list(const FileBytes& file, const FileExists& exists) {
  std::string converted;
  const std::string_view text = text_of_list(file.bytes, converted);
  if (text.find('\0') != std::string_view::npos) return false;
  const auto is_image = [&](std::string_view cell) { return names_image(cell, exists); };
  CsvRows line(text, kWholeLine);
  for (int count = 0; count < kMaxLinesBeforeImages && line.next(); ++count) {
    const auto gives_image = [&](char delimiter) {
      return std::ranges::any_of(cells_under(delimiter, line), is_image);
    };
    if (is_image(line.cell(0)) || std::ranges::any_of(kDelimiters, gives_image)) return true;
  }
  return false;
}

LabelColumn read_list(const FileBytes& file, const ColumnNames& names, const FileExists& exists,
                      const std::function<void(const ListRow&)>& visit) {
  std::string converted;
  const std::string_view text = text_of_list(file.bytes, converted);
  const char delimiter = find_delimiter(text, exists);
  // One config names the columns for all its lists, and a list of paths alone has none to choose from.
  const ColumnNames wanted = delimiter == kWholeLine ? ColumnNames{} : names;
  const ListTable table = find_paths(file.path, {text, delimiter}, wanted, exists);
  LabelColumn labels = find_labels(table, wanted.label);
  table.for_each_row([&](const CsvRows& row) {
    if (row.cells().size() <= table.path_column) check_holds_no_image(table, row);
    const std::string_view path = row.cell(table.path_column);
    if (!path.empty()) visit({row.line(), path, labels.column ? row.cell(*labels.column) : ""});
  });
  return labels;
}

}  // namespace core

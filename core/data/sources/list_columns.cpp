#include "core/data/sources/list_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/format_choice.hpp"

namespace core {
namespace {

using Columns = std::vector<size_t>;

constexpr int kRowsSampled = 64;

constexpr std::array<std::string_view, 10> kPathHeadings = {
    "path", "file", "filename", "file_name", "filepath", "file_path", "image", "image_path", "img", "img_path"};
constexpr std::array<std::string_view, 12> kLabelHeadings = {"label",     "labels",   "class",  "class_name",
                                                             "classname", "category", "target", "y",
                                                             "class_id",  "label_id", "cls",    "species"};
constexpr std::array<std::string_view, 12> kNeverLabelHeadings = {
    "id", "index", "idx", "row", "number", "caption", "text", "width", "height", "size", "split", "url"};

// It may mention a file.
bool is_remark(const CsvRows& row, const FileExists& exists) {
  return row.from_here().starts_with("# ") && !exists(row.cell(0));
}

// NumPy writes a header as a comment.
std::string as_heading(std::string_view cell) {
  std::string text(cell.substr(std::min(cell.size(), cell.find_first_not_of("# "))));
  std::ranges::replace(text, ' ', '_');
  return lower_case(std::move(text));
}

std::string heading_of(const Names& header, size_t column) {
  return column < header.size() ? as_heading(header[column]) : "";
}

// As data.columns would name them.
Names column_names(const Names& header, const Columns& columns) {
  Names names;
  for (const size_t column : columns) {
    const std::string heading = heading_of(header, column);
    const bool is_unique = std::ranges::count(header, heading, as_heading) == 1;
    names.push_back(!heading.empty() && is_unique ? header[column] : std::to_string(column + 1));
  }
  return names;
}

std::string name_the_column(std::string_view key, const std::string& example) {
  return fmt::format("name the column in data.columns, by its heading or its number, as in --set {}",
                     shell_word(fmt::format("data.columns.{}={}", key, example)));
}

// Those that `name` can mean: a heading as it is written, or else in any case, or else a number.
Columns columns_named(const std::string& name, const Names& header, size_t width) {
  Columns exact;
  Columns alike;
  for (size_t column = 0; column < header.size(); ++column) {
    if (header[column] == name) exact.push_back(column);
    if (heading_of(header, column) == as_heading(name)) alike.push_back(column);
  }
  if (!alike.empty()) return exact.empty() ? alike : exact;
  size_t number = 0;
  const bool is_number =
      std::from_chars(name.data(), name.data() + name.size(), number).ptr == name.data() + name.size();
  return is_number && number >= 1 && number <= std::max(width, header.size()) ? Columns{number - 1} : Columns{};
}

std::string why_not_one(std::string_view key, const std::string& name, const Columns& found, const Names& header) {
  return fmt::format("has {} for data.columns.{}, which is {}, expected one; {}", counted(std::ssize(found), "column"),
                     key, in_quotes(name), header.empty() ? "it has no header" : "its headings are " + listed(header));
}

// Advances `rows` to the first that `is_first` accepts, and gives the header above it. A title or a comment fills one
// cell, and a table's header several. A row that has a heading from data.columns is it, whatever units follow.
Names skip_to_first_row(CsvRows& rows, const ColumnNames& names, const std::function<bool(const CsvRows&)>& is_first) {
  const auto likeness = [&](const Names& cells) {
    const auto has = [&](const std::string& name) {
      return !name.empty() && std::ranges::count(cells, as_heading(name), as_heading) > 0;
    };
    const ptrdiff_t filled = std::ssize(cells) - std::ranges::count(cells, "");
    return std::pair(std::min<ptrdiff_t>(filled, 2), has(names.path) || has(names.label));
  };
  Names header;
  while (rows.next() && !is_first(rows)) {
    if (likeness(rows.cells()).first > 0 && likeness(rows.cells()) >= likeness(header)) header = rows.cells();
  }
  return header;
}

// The columns that name images best: by files that exist and have an image's extension, or else by either, in that
// order. Beside the common formats, the others tend to be masks. One that only repeats an earlier one is left out.
Columns find_image_columns(CsvRows rows, const FileExists& exists) {
  std::map<size_t, int> ranks;
  std::map<size_t, Names> cells;
  for (int count = 0; count == 0 || (count < kRowsSampled && rows.next()); ++count) {
    if (is_remark(rows, exists)) continue;
    for (size_t column = 0; column < rows.cells().size(); ++column) {
      const std::string_view cell = rows.cell(column);
      const int rank = has_first_extension(cell)   ? (exists(cell) ? 4 : 2)
                       : exists(cell)              ? 3
                       : has_image_extension(cell) ? 1
                                                   : 0;
      if (rank == 0) continue;
      ranks[column] = std::max(ranks[column], rank);
      cells[column].emplace_back(cell);
    }
  }
  int best = 0;
  for (const auto& [column, rank] : ranks) best = std::max(best, rank);
  Columns columns;
  for (const auto& each : ranks) {
    const auto is_same = [&](size_t other) { return cells[other] == cells[each.first]; };
    if (each.second == best && std::ranges::none_of(columns, is_same)) columns.push_back(each.first);
  }
  return columns;
}

size_t choose_path_column(const ListTable& table, const std::string& name) {
  const Columns& images = table.image_columns;
  const Names names = column_names(table.header, images);
  if (!name.empty()) {
    const Columns named = columns_named(name, table.header, table.first_row.cells().size());
    if (named.size() == 1) return named[0];
    refuse_file(table.file, why_not_one("path", name, named, table.header),
                name_the_column("path", names.empty() ? "1" : names[0]));
  }
  if (images.size() <= 1) return images.empty() ? 0 : images[0];
  Columns headed = images;
  std::erase_if(headed,
                [&](size_t each) { return std::ranges::count(kPathHeadings, heading_of(table.header, each)) == 0; });
  if (headed.size() == 1) return headed[0];
  refuse_file(table.file, fmt::format("has images in the columns {}, expected one column of paths", listed(names)),
              name_the_column("path", names[0]));
}

// With a decimal point or a decimal comma.
std::optional<double> number_in(std::string_view cell) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  return parse_number(text);
}

// The columns that a heading offers as labels, the likeliest first. Beside an x, y is a coordinate.
Columns headed_as_labels(const ListTable& table) {
  Columns columns;
  bool has_x = false;
  for (size_t column = 0; column < table.header.size(); ++column)
    has_x |= column != table.path_column && heading_of(table.header, column) == "x";
  for (const std::string_view heading : kLabelHeadings) {
    if (heading == "y" && has_x) continue;
    for (size_t column = 0; column < table.header.size(); ++column) {
      if (column != table.path_column && heading_of(table.header, column) == heading) columns.push_back(column);
    }
    if (heading == "label" && !columns.empty()) break;
  }
  return columns;
}

// What all rows together show of the columns.
struct ColumnSurvey {
  std::set<size_t> used;
  std::set<size_t> with_text;
  std::map<size_t, std::string> fractions;  // the first in each column that has one
  int64_t line_past_header = 0;             // the first with a cell that has no heading above it
  bool headed_agree = true;                 // the headed columns give the same classes, as a name and its number do

  ColumnSurvey(const ListTable& table, const Columns& headed) {
    std::vector<std::map<std::string, size_t, std::less<>>> classes(headed.size());  // numbered as they first appear
    table.for_each_row([&](const CsvRows& row) {
      if (row.cell(table.path_column).empty()) return;
      for (size_t column = 0; column < row.cells().size(); ++column) add(row, column, table.header.size());
      const auto class_in = [&](size_t i) {
        return classes[i].try_emplace(std::string(row.cell(headed[i])), classes[i].size()).first->second;
      };
      for (size_t i = 1; i < headed.size() && headed_agree; ++i) headed_agree = class_in(i) == class_in(0);
    });
  }

  void add(const CsvRows& row, size_t column, size_t headings) {
    const std::string_view cell = row.cell(column);
    if (cell.empty()) return;
    used.insert(column);
    if (column >= headings && line_past_header == 0) line_past_header = row.line();
    if (with_text.contains(column) || is_missing_value(cell)) return;
    const std::optional<double> number = number_in(cell);
    if (!number) with_text.insert(column);
    if (number && *number != std::floor(*number)) fractions.try_emplace(column, cell);
  }
};

// A first column without a heading, beside others that have one, holds a data frame's row numbers.
bool can_hold_labels(const ListTable& table, size_t column) {
  const bool numbers_rows = column == 0 && table.header.size() > 1 && table.header[0].empty();
  return !numbers_rows && std::ranges::count(table.image_columns, column) == 0 &&
         std::ranges::count(kNeverLabelHeadings, heading_of(table.header, column)) == 0;
}

}  // namespace

bool names_image(std::string_view cell, const FileExists& exists) {
  return !cell.empty() && (has_image_extension(cell) || exists(cell));
}

bool is_missing_value(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kKnown = {"NaN", "nan", "n/a", "N/A", "#N/A", "NULL", "<NA>"};
  return std::ranges::find(kKnown, cell) != kKnown.end() || (cell.starts_with('#') && cell.ends_with('!'));
}

void ListTable::for_each_row(const std::function<void(const CsvRows&)>& visit) const {
  CsvRows row = first_row;
  do {
    const bool is_comment = row.cell(0).starts_with('#') && !exists(row.cell(path_column));
    if (!is_comment && row.cells() != header) visit(row);
  } while (row.next());
}

ListTable find_paths(const fs::path& file, CsvRows rows, const ColumnNames& names, const FileExists& exists) {
  const auto has_image = [&](const CsvRows& row, std::string_view cell) {
    return row.cell(0).starts_with('#') ? exists(cell) && !is_remark(row, exists) : names_image(cell, exists);
  };
  Names header = skip_to_first_row(rows, names, [&](const CsvRows& row) {
    return std::ranges::any_of(row.cells(), [&](std::string_view cell) { return has_image(row, cell); });
  });
  ListTable table{file, exists, rows, std::move(header), 0, find_image_columns(rows, exists)};
  const size_t column = table.path_column = choose_path_column(table, names.path);
  while (!has_image(table.first_row, table.first_row.cell(column))) {
    if (table.first_row.next()) continue;
    const Names others = column_names(table.header, table.image_columns);
    refuse_file(
        file, fmt::format("names no image in column {}, expected paths there", column_names(table.header, {column})[0]),
        others.empty() ? "write one path a line" : name_the_column("path", others[0]));
  }
  return table;
}

LabelColumn find_labels(const ListTable& table, const std::string& name) {
  const Names& header = table.header;
  const Columns headed = name.empty() ? headed_as_labels(table) : Columns{};
  const ColumnSurvey survey(table, headed);
  Columns further(survey.used.begin(), survey.used.end());
  std::erase(further, table.path_column);
  const auto none = [&](std::string why, const Columns& columns) -> LabelColumn {
    if (columns.empty()) return {std::nullopt, std::move(why)};
    const auto text = std::ranges::find_if(columns, [&](size_t each) { return survey.with_text.contains(each); });
    const size_t example = text != columns.end() ? *text : columns[0];
    // People paste the advice, so it names no column that is only a guess.
    const bool is_likely =
        can_hold_labels(table, example) && (text != columns.end() || columns.size() == 1 || columns == headed);
    return {std::nullopt, std::move(why),
            name_the_column("label", is_likely ? column_names(header, {example})[0] : "COLUMN")};
  };

  if (!name.empty()) {
    const Columns named = columns_named(name, header, survey.used.empty() ? 0 : *survey.used.rbegin() + 1);
    if (named.size() != 1) return none("it " + why_not_one("label", name, named, header), further);
    if (named[0] == table.path_column) return none("data.columns.label names its column of paths", further);
    return {named[0]};
  }
  if (!survey.headed_agree)
    return none(fmt::format("its columns {} give different classes", listed(column_names(header, headed))), headed);
  const std::string last_heading = header.empty() ? "" : heading_of(header, header.size() - 1);
  const bool ends_in_prose = last_heading == "caption" || last_heading == "text";
  if (!headed.empty() && survey.line_past_header > 0 && !ends_in_prose) {
    LabelColumn unclear = none(fmt::format("line {} has more cells than the header", survey.line_past_header), headed);
    unclear.fix = "put a cell that holds the delimiter in quotes, or " + unclear.fix;
    return unclear;
  }
  Columns possible = headed;
  if (possible.empty()) {
    std::ranges::copy_if(further, std::back_inserter(possible),
                         [&](size_t each) { return can_hold_labels(table, each); });
    if (further.empty()) return none("its lines hold paths alone", {});
    if (possible.size() != 1) {
      return none(
          fmt::format("of its further columns ({}), none is headed label", listed(column_names(header, further))),
          possible.empty() ? further : possible);
    }
  }
  const size_t column = possible[0];
  const bool is_measurement = survey.fractions.contains(column) && !survey.with_text.contains(column);
  // These two headings are also those of a regression's targets.
  const std::string heading = heading_of(header, column);
  if (!is_measurement || (!headed.empty() && heading != "target" && heading != "y")) return {column};
  return none(fmt::format("its column {} holds measurements such as {}, expected classes",
                          column_names(header, {column})[0], in_quotes(survey.fractions.at(column))),
              {column});
}

}  // namespace core

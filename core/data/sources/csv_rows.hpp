// The rows of a text table, with CSV's quotes. Boost.Tokenizer knows neither doubled quotes nor cells that span lines,
// and a list must also read with a quote that is never closed, so this is no library's.
#pragma once

#include <cstdint>

#include "core/base/text.hpp"

namespace core {

// As a delimiter: each line is one cell.
constexpr char kWholeLine = '\n';

// Cells come without the blanks around them. A space as the delimiter parts a line only once, after the path, since
// both a path and a label may have spaces.
class CsvRows {
 public:
  CsvRows(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  // False after the last.
  bool next();

  int64_t line() const { return line_; }  // at which the row starts, from 1
  const Names& cells() const { return cells_; }
  std::string_view cell(size_t column) const { return column < cells_.size() ? std::string_view(cells_[column]) : ""; }

  // From the start of this row to the end of the text.
  std::string_view from_here() const { return from_here_; }

 private:
  bool take_line_end();
  std::string take_quoted();
  std::string take_cell();
  void split_at_space();

  std::string_view rest_;
  std::string_view from_here_;
  char delimiter_;
  Names cells_;
  int64_t line_ = 0;
  int64_t lines_passed_ = 0;
};

}  // namespace core

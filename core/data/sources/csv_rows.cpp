#include "core/data/sources/csv_rows.hpp"

#include <algorithm>
#include <array>

#include "core/data/sources/file_table.hpp"
#include "core/data/sources/format_choice.hpp"

namespace core {
namespace {

constexpr size_t kMaxColumns = 1024;
constexpr size_t kMaxCellBytes = 1 << 16;

// Without spaces of any kind, the marks that joined files have inside, and the one that DOS ends a file with.
std::string_view without_blanks(std::string_view text) {
  constexpr std::array<std::string_view, 6> kBlanks = {" ", "\t", "\x1a", "\u00a0", "\u200b", "\ufeff"};
  for (size_t size = 0; std::exchange(size, text.size()) != text.size();) {
    for (const std::string_view blank : kBlanks) {
      while (text.starts_with(blank)) text.remove_prefix(blank.size());
      while (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace

bool CsvRows::next() {
  if (rest_.empty()) return false;
  from_here_ = rest_;
  line_ = lines_passed_ + 1;
  cells_.clear();
  while (true) {
    std::string cell = take_cell();
    if (cells_.size() < kMaxColumns) cells_.push_back(std::move(cell));
    if (rest_.empty() || take_line_end()) break;
    rest_.remove_prefix(1);
  }
  // An editor shows no difference between a tab and spaces, so a list that was typed may have both.
  if (cells_.size() == 1 && (delimiter_ == ' ' || delimiter_ == '\t')) split_at_space();
  return true;
}

bool CsvRows::take_line_end() {
  if (rest_[0] != '\r' && rest_[0] != '\n') return false;
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  ++lines_passed_;
  return true;
}

// What is within quotes, if the cell starts with one that is closed. It may span lines.
std::string CsvRows::take_quoted() {
  const size_t open = rest_.find_first_not_of(' ');
  if (open == std::string_view::npos || rest_[open] != '"') return "";
  std::string cell;
  for (size_t at = open + 1; at < rest_.size() && cell.size() < kMaxCellBytes; cell += rest_[at++]) {
    if (rest_[at] != '"') continue;
    ++at;
    if (rest_.substr(at).starts_with('"')) continue;  // two stand for one
    lines_passed_ += std::ranges::count(cell, '\n');
    rest_.remove_prefix(at);
    return cell;
  }
  return "";
}

std::string CsvRows::take_cell() {
  std::string cell = take_quoted();
  const char delimiter = delimiter_ == ' ' ? kWholeLine : delimiter_;
  const auto ends = [&](char letter) { return letter == delimiter || letter == '\n' || letter == '\r'; };
  const auto size = static_cast<size_t>(std::ranges::find_if(rest_, ends) - rest_.begin());
  cell += rest_.substr(0, std::min(size, kMaxCellBytes));
  rest_.remove_prefix(size);
  return std::string(without_blanks(cell));
}

// After the last image extension, and rather after a common one. A path without one ends at the last space.
void CsvRows::split_at_space() {
  const std::string line = cells_[0];
  const auto last_end = [&](bool (*has_extension)(std::string_view)) {
    size_t found = std::string::npos;
    for (size_t at = 0; (at = line.find_first_of(" \t", at)) != std::string::npos; ++at) {
      if (has_extension(std::string_view(line).substr(0, at))) found = at;
    }
    return found;
  };
  size_t end = last_end(has_first_extension);
  if (end == std::string::npos && !has_first_extension(line)) end = last_end(has_image_extension);
  if (end == std::string::npos && delimiter_ == ' ' && !has_image_extension(line)) end = line.find_last_of(" \t");
  if (end == std::string::npos) return;
  cells_ = {std::string(without_blanks(line.substr(0, end))), std::string(without_blanks(line.substr(end)))};
}

}  // namespace core

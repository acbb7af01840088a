// The text of a file list, as editors, scripts and spreadsheets save it: UTF-8 or UTF-16, with any line endings; one
// path a line, or a path and a label parted by spaces, or a table parted by commas, semicolons, tabs or bars, with or
// without quotes, a header, a title, blank rows and further columns.
#pragma once

#include "core/data/sources/list_columns.hpp"

namespace core {

struct ListRow {
  int64_t line;
  std::string_view path;
  std::string_view label;  // may be empty
};

// Whether it is text, and one of its first lines names an image.
bool looks_like_list(const FileBytes& file, const FileExists& exists);

// Visits each row that has a path. Refuses a list in which it is unclear where the paths are. One in which only the
// labels are unclear can still be trained on, so its rows come without labels, and the result says why.
LabelColumn read_list(const FileBytes& file, const ColumnNames& names, const FileExists& exists,
                      const std::function<void(const ListRow&)>& visit);

}  // namespace core

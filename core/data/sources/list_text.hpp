// The text of a file list, as editors, scripts and spreadsheets save it: UTF-8 or UTF-16, with any line endings; one
// path a line, or a path and a label parted by spaces, or a table parted by commas, semicolons, tabs or bars, with or
// without quotes, a header, a title, blank rows and further columns.
#pragma once

#include <functional>

#include "core/data/sources/source.hpp"

namespace core {

struct ListRow {
  int64_t line;
  std::string_view path;
  std::string_view label;  // may be empty
};

// The table's form is the one under which the most of its first rows name a file that `exists`, or at least look like
// it. Gives why the rows have no labels, if no column holds them. Refuses text that names no image.
std::string read_list(const FileBytes& file, const std::function<bool(std::string_view path)>& exists,
                      const std::function<void(const ListRow&)>& visit);

}  // namespace core

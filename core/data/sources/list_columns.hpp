// Which column of a list holds the paths, and which the labels: the one that data.columns names, or else the only one
// that can. Where several can, none is chosen.
#pragma once

#include <functional>

#include "core/data/sources/csv_rows.hpp"
#include "core/data/sources/source.hpp"

namespace core {

// Each is a heading, or a number from 1, or empty.
struct ColumnNames {
  std::string path{};
  std::string label{};
};

// Of a path as the list has it.
using FileExists = std::function<bool(std::string_view path)>;

bool names_image(std::string_view cell, const FileExists& exists);

struct ListTable {
  fs::path file;
  FileExists exists;
  CsvRows first_row;  // the first that names an image
  Names header;       // empty if there is none
  size_t path_column;
  std::vector<size_t> image_columns;  // that one, and others such as masks

  // From the first row on, but for comments, and the headers within lists that were joined.
  void for_each_row(const std::function<void(const CsvRows&)>& visit) const;
};

// `rows` has not been advanced. Refuses unless exactly one column can be meant.
ListTable find_paths(const fs::path& file, CsvRows rows, const ColumnNames& names, const FileExists& exists);

struct LabelColumn {
  std::optional<size_t> column;
  std::string why_none{};
  std::string fix{};
};

LabelColumn find_labels(const ListTable& table, const std::string& name);

// Whether it is what spreadsheets and data frames write in a cell that has no value.
bool is_missing_value(std::string_view cell);

}  // namespace core

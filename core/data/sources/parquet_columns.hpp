// Which columns of a Parquet file hold the images, their names and their labels.
#pragma once

#include "core/data/sources/parquet_file.hpp"
#include "core/data/sources/source.hpp"

namespace core {

struct ParquetLayout {
  size_t images = 0;
  std::optional<size_t> names{};
  std::optional<size_t> labels{};
  Names classes{};         // that the labels' numbers stand for, if the file says
  std::string why_none{};  // there are no labels
  std::string fix{};       // for that
};

// `image` and `label` are data.columns.path and data.columns.label, or empty. Refuses a file without one image column.
ParquetLayout find_layout(const fs::path& path, const ParquetFile& file, const std::string& image,
                          const std::string& label);

}  // namespace core

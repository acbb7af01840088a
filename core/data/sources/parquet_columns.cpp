#include "core/data/sources/parquet_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/json.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

using ColumnKind = ParquetColumn::Kind;
using ColumnsByName = std::map<std::string, size_t>;

ColumnsByName columns_of(const ParquetFile& file, const std::set<ColumnKind>& kinds) {
  ColumnsByName found;
  for (size_t place = 0; const auto& [path, kind] : file.columns) {
    const bool is_field = kind == ColumnKind::kBytes && path.ends_with(".bytes");
    if (kinds.contains(kind)) found.emplace(path.substr(0, is_field ? path.rfind('.') : path.size()), place);
    ++place;
  }
  return found;
}

// The first of the names that a column has, in any case.
ColumnsByName::const_iterator first_named(const ColumnsByName& columns, const Names& names) {
  for (const std::string& name : names) {
    if (const auto exact = columns.find(name); exact != columns.end()) return exact;
    const auto found =
        std::ranges::find_if(columns, [&](auto& each) { return lower_case(each.first) == lower_case(name); });
    if (found != columns.end()) return found;
  }
  return columns.end();
}

// ImageNet has two classes named crane, which must stay two.
std::map<std::string, Names> class_names_in(const std::string& features) {
  std::map<std::string, Names> all;
  try {
    const Json described = parse_json(features);
    for (const auto& [column, feature] : described.at("info").at("features").items()) {
      if (!feature.is_object() || feature.value("_type", "") != "ClassLabel") continue;
      std::set<std::string> seen;
      for (const std::string& name : feature.value("names", Names{}))
        all[column].push_back(seen.insert(name).second ? name : fmt::format("{} ({})", name, all[column].size()));
    }
  } catch (const std::exception&) {
    all.clear();  // another program wrote the file, so its labels stand for themselves
  }
  return all;
}

void find_labels(const ParquetFile& file, const std::string& given, ParquetLayout& layout) {
  ColumnsByName columns = columns_of(file, {ColumnKind::kText, ColumnKind::kWholeNumber});
  std::erase_if(columns, [&](const auto& column) { return column.second == layout.names; });
  std::map<std::string, Names> classes = class_names_in(file.features);
  Names usual = {"label"};
  if (classes.size() == 1) usual.push_back(classes.begin()->first);
  if (classes.size() <= 1) usual.insert(usual.end(), {"labels", "class", "class_name", "category", "target", "cls"});
  if (const auto found = first_named(columns, given.empty() ? usual : Names{given}); found != columns.end()) {
    layout.labels = found->second;
    if (file.columns[found->second].kind == ColumnKind::kWholeNumber) layout.classes = classes[found->first];
    return;
  }
  layout.why_none = given.empty() ? "it has no column that is clearly the label"
                                  : fmt::format("it has no column {} of names or whole numbers", in_quotes(given));
  if (!columns.empty()) layout.fix = "set data.columns.label to one of " + listed(keys_of(columns));
}

}  // namespace

ParquetLayout find_layout(const fs::path& path, const ParquetFile& file, const std::string& image,
                          const std::string& label) {
  const ColumnsByName images = columns_of(file, {ColumnKind::kBytes});
  if (images.empty()) {
    refuse_file(path,
                "has no column of bytes, expected one with an image file in each row; its columns are " +
                    listed(names_of(file.columns, &ParquetColumn::path), 12),
                "if it holds paths, save it as a CSV file; if URLs, download the images first");
  }
  const auto found = image.empty() && images.size() == 1
                         ? images.begin()
                         : first_named(images, image.empty() ? Names{"image", "img"} : Names{image});
  if (found == images.end()) {
    refuse_file(path,
                image.empty() ? "has several columns that may hold the images"
                              : fmt::format("has no column {} of images", in_quotes(image)),
                "set data.columns.path to one of " + listed(keys_of(images)));
  }
  ParquetLayout layout{found->second};
  const ColumnsByName texts = columns_of(file, {ColumnKind::kText});
  if (const auto names = texts.find(found->first + ".path"); names != texts.end()) layout.names = names->second;
  find_labels(file, label, layout);
  return layout;
}

}  // namespace core

#include "core/data/sources/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/codecs/reader.hpp"
#include "core/data/pixel_rules.hpp"
#include "core/data/sources/file_pattern.hpp"
#include "core/data/sources/format_choice.hpp"
#include "core/data/sources/gzip.hpp"
#include "core/data/sources/tar.hpp"

namespace core {
namespace {

std::vector<SourceSpec> all_sources() {
#define SSLRUN_LIST_SOURCE(name) name##_source(),
  return {SSLRUN_DATA_SOURCES(SSLRUN_LIST_SOURCE)};
#undef SSLRUN_LIST_SOURCE
}

DataPath look_up(const fs::path& path, const Options& options) {
  if (std::error_code unreadable; fs::is_directory(path, unreadable)) return {path, {}, {}, options};
  std::vector<fs::path> files = first_existing({path}) ? std::vector<fs::path>{} : expand_pattern(path);
  if (files.empty()) files = {path};
  return {path, files, FileBytes::map(files[0]), options};
}

bool holds_tar(std::string_view gzip) {
  try {
    return starts_as_tar(gunzip(gzip, 512));
  } catch (const GzipError&) {
    return false;
  }
}

// Common mistakes, each with its own way out. A tar file starts with a member's name, which can look like anything.
void refuse_what_must_be_unpacked(const FileBytes& file) {
  if (starts_as_tar(file.bytes)) return;
  if (file.bytes.empty()) refuse_file(file.path, "is empty", kGetAgain);
  if (starts_as_image(file.bytes))
    refuse_file(file.path, "is one image, expected many", "name the folder that holds them");
  if (file.bytes.starts_with("PK\x03\x04"))
    refuse_file(file.path, "is a zip or .npz archive, whose images cannot be read in any order",
                "unpack it with unzip, and name what it held");
  if (is_gzip(file.bytes) && holds_tar(file.bytes))
    refuse_file(file.path, "is a compressed tar file, whose images cannot be read in any order",
                "unpack it: a shard with gunzip, and anything else with tar");
}

}  // namespace

std::unique_ptr<ImageSource> open_source(const fs::path& path, const Options& options) {
  const DataPath data = look_up(path, options);
  if (!data.is_folder()) refuse_what_must_be_unpacked(data.first);
  for (const SourceSpec& source : all_sources()) {
    if (!source.recognises(data)) continue;
    std::unique_ptr<ImageSource> opened = source.open(data);
    if (const std::optional<Options> arrays = options_for_arrays(opened->contents, options))
      opened = source.open({data.path, data.files, data.first, *arrays});
    check_formats(*opened, options);
    opened->rules = pixel_rules_of(options);
    return opened;
  }
  if (!data.is_file())
    refuse_file(path, "stands for several files, expected them to be tar shards or CIFAR batches", "name one file");
  refuse_file(data.first.path, "is of no known kind, expected " + known_sources(),
              "name one of those; a list has one path a line");
}

std::string known_sources() {
  Names descriptions = names_of(all_sources(), &SourceSpec::description);
  std::ranges::reverse(descriptions);  // the commonest are recognised last
  descriptions.back().insert(0, "or ");
  return listed(descriptions);
}

}  // namespace core

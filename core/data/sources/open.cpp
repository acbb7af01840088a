// Which kind of data a path holds.
#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <charconv>

#include "core/data/codecs/reader.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/sources/gzip.hpp"
#include "core/data/sources/npy_array.hpp"
#include "core/data/sources/packed_format.hpp"
#include "core/data/sources/tar.hpp"

namespace core {
namespace {

using Paths = std::vector<fs::path>;

constexpr uint32_t kMaxShards = 1'000'000;

// "{08..10}" stands for 08, 09 and 10. Nothing if the text has no such range.
Paths expand_range(const std::string& text) {
  const size_t open = text.rfind('{');
  if (open == std::string::npos) return {};
  const char* const end = text.data() + text.size();
  uint32_t first = 0;
  uint32_t last = 0;
  const auto [dots, first_error] = std::from_chars(&text[open + 1], end, first);
  if (first_error != std::errc() || !std::string_view(dots).starts_with("..")) return {};
  const auto [close, last_error] = std::from_chars(dots + 2, end, last);
  if (last_error != std::errc() || *close != '}') return {};
  if (last < first || last - first >= kMaxShards)
    refuse_file(text, fmt::format("has a range that falls, or is past the limit of {} files", kMaxShards),
                "correct the range");
  Paths paths;
  for (uint64_t number = first; number <= last; ++number)
    paths.emplace_back(fmt::format("{}{:0{}}{}", text.substr(0, open), number, dots - &text[open + 1], close + 1));
  return paths;
}

// In the order of their bytes, whatever the locale.
Paths expand_pattern(const std::string& pattern) {
  if (Paths paths = expand_range(pattern); !paths.empty()) return paths;
  glob_t found{};
  Paths paths;
  if (glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

Paths shards_in(const fs::path& folder) {
  Paths shards;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (extension_of(path.native()) == ".tar" && !is_hidden(path.filename().native())) shards.push_back(path);
  }
  std::ranges::sort(shards);
  return shards;
}

std::unique_ptr<ImageSource> open_batches(const Paths& paths) {
  std::vector<FileBytes> batches;
  std::ranges::transform(paths, std::back_inserter(batches), FileBytes::map);
  return open_cifar(batches);
}

bool holds_tar(std::string_view gzip) {
  try {
    return starts_as_tar(gunzip(gzip, 512));
  } catch (const GzipError&) {
    return false;
  }
}

void refuse_what_must_be_unpacked(const FileBytes& file) {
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

// CIFAR has no signature, and a batch may start as any of the others do.
std::unique_ptr<ImageSource> open_file(const FileBytes& file) {
  const std::string_view bytes = file.bytes;
  const std::string extension = extension_of(file.path.native());
  if (bytes.starts_with(kPackedMagic)) return open_packed(file);
  if (bytes.starts_with(kNpyMagic)) return open_npy(file);
  if (starts_as_tar(bytes)) return open_shards({file.path});
  refuse_what_must_be_unpacked(file);
  if (extension == ".tar") return open_shards({file.path});
  if (extension == ".bin") return open_cifar({file});
  if (is_gzip(bytes) || bytes.starts_with(std::string_view("\0\0", 2))) return open_idx(file);
  return open_list(file);
}

std::unique_ptr<ImageSource> open_any_folder(const fs::path& folder) {
  if (first_existing({folder / "data_batch_1.bin"}))
    return open_batches(expand_range(folder / "data_batch_{1..5}.bin"));
  if (first_existing({folder / "train.bin"}) && first_existing({folder / "fine_label_names.txt"}))
    return open_batches({folder / "train.bin"});
  std::unique_ptr<ImageSource> images = open_folder(folder);
  const auto tars = images->contents.passed_over.find(".tar");
  if (tars == images->contents.passed_over.end() || tars->second <= images->contents.images) return images;
  const Paths shards = shards_in(folder);
  return shards.empty() ? std::move(images) : open_shards(shards);
}

}  // namespace

std::unique_ptr<ImageSource> open_source(const fs::path& path) {
  if (std::error_code unreadable; fs::is_directory(path, unreadable)) return open_any_folder(path);
  const Paths parts = first_existing({path}) ? Paths{} : expand_pattern(path);
  if (parts.size() <= 1) return open_file(FileBytes::map(parts.empty() ? path : parts[0]));
  const FileBytes first = FileBytes::map(parts[0]);
  if (extension_of(parts[0].native()) == ".bin" && !starts_as_tar(first.bytes)) return open_batches(parts);
  refuse_what_must_be_unpacked(first);
  if (!starts_as_tar(first.bytes) && extension_of(parts[0].native()) != ".tar")
    refuse_file(path, "stands for several files, expected them to be tar shards or CIFAR batches", "name one file");
  return open_shards(parts);
}

}  // namespace core

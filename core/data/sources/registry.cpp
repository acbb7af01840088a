#include "core/data/sources/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/url.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/pixel_rules.hpp"
#include "core/data/sources/containers.hpp"
#include "core/data/sources/file_pattern.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/sources/format_choice.hpp"
#include "core/data/sources/joined.hpp"
#include "core/data/sources/remote.hpp"
#include "core/data/sources/tar.hpp"
#include "core/data/stream/stream.hpp"

namespace core {
namespace {

std::vector<SourceSpec> all_sources() {
#define SSLRUN_LIST_SOURCE(name) name##_source(),
  return {SSLRUN_DATA_SOURCES(SSLRUN_LIST_SOURCE)};
#undef SSLRUN_LIST_SOURCE
}

// Common mistakes, each with its own way out. A tar file starts with a member's name, which can look like anything.
void refuse_single_images(const FileBytes& file) {
  if (starts_as_tar(file.bytes)) return;
  if (file.bytes.empty()) refuse_file(file.path, "is empty", kGetAgain);
  if (starts_as_image(file.bytes))
    refuse_file(file.path, "is one image, expected many", "name the folder that holds them");
}

std::unique_ptr<ImageSource> open_recognised(const DataPath& data) {
  if (!data.is_folder()) refuse_single_images(data.first);
  for (const SourceSpec& source : all_sources()) {
    if ((source.reads_urls || !data.remote) && source.recognises(data)) return source.open(data);
  }
  if (data.remote) {
    refuse_file(data.first.path,
                "is of no kind that is read from a URL, expected tar shards, Parquet, zip or a packed file",
                "download it and name the copy, or make a packed file of it with ssl-run data pack");
  }
  if (!data.is_file()) {
    refuse_file(data.path, "stands for several files, expected them to be tar shards, Parquet, zip or CIFAR batches",
                "name one file, or list each under data.train");
  }
  refuse_file(data.first.path, "is of no known kind, expected " + known_sources(),
              "name one of those; a list has one path a line");
}

std::unique_ptr<ImageSource> with_doubts(std::unique_ptr<ImageSource> source, const Names& doubts) {
  source->contents.doubts.insert(source->contents.doubts.end(), doubts.begin(), doubts.end());
  return source;
}

std::unique_ptr<ImageSource> open_remote(DataPath data, Split split) {
  constexpr int64_t kBytesToRecognise = 16 << 10;
  RemoteData found = look_up_url(data, split);
  if (found.folder) return std::move(found.folder);
  for (const DataFile& file : found.files) data.files.emplace_back(file.path());
  const std::string start = found.files[0].read(0, std::min(found.files[0].bytes(), kBytesToRecognise));
  data.first = {data.files[0], start};
  if (packed_source().recognises(data)) {
    data.first = downloaded(found.files[0], *data.stream);
  } else {
    data.remote = std::make_shared<const std::vector<DataFile>>(std::move(found.files));
  }
  return with_doubts(open_recognised(data), found.doubts);
}

// Those in the folder and below it, if they outnumber its images.
ChosenContainers containers_in(const fs::path& folder, const Contents& contents, Split split) {
  int64_t candidates = 0;
  for (const auto& [extension, count] : contents.passed_over)
    candidates += container_named(".tar" + extension) ? count : 0;
  if (!outnumber_images(candidates, contents.images)) return {};
  std::map<std::string, int64_t> sizes;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator each(folder, unreadable), end; each != end; each.increment(unreadable)) {
    if (is_hidden(each->path().filename().native())) {
      each.disable_recursion_pending();
    } else if (container_named(each->path().native()) && each->is_regular_file(unreadable)) {
      sizes[each->path().lexically_relative(folder)] = static_cast<int64_t>(each->file_size(unreadable));
    }
  }
  return outnumber_images(std::ssize(sizes), contents.images) ? choose_containers(folder, sizes, split)
                                                              : ChosenContainers{};
}

std::unique_ptr<ImageSource> open_local(DataPath data, Split split) {
  Names doubts;
  if (std::error_code unreadable; fs::is_directory(data.path, unreadable)) {
    std::unique_ptr<ImageSource> folder = open_recognised(data);
    const ChosenContainers chosen = containers_in(data.path, folder->contents, split);
    if (chosen.names.empty()) return folder;
    for (const std::string& name : chosen.names) data.files.push_back(data.path / name);
    doubts = chosen.doubts;
  } else if (!first_existing({data.path})) {
    data.files = expand_pattern(data.path);
    if (const Names idle = choices_without_files(data.path); !data.files.empty() && !idle.empty())
      doubts.push_back(fmt::format("of the pattern's choices, {} matches no file", shown(idle[0])));
  }
  if (data.files.empty()) data.files = {data.path};
  data.first = FileBytes::map(data.files[0]);
  return with_doubts(open_recognised(data), doubts);
}

DataPath data_at(const fs::path& path, const Options& options, const std::shared_ptr<Stream>& stream) {
  constexpr std::string_view kInArchive = ".zip#";
  DataPath data{.path = path, .options = options, .stream = stream};
  const size_t mark = lower_case(path).find(kInArchive);
  if (mark == std::string::npos || first_existing({path})) return data;
  data.inner = path.native().substr(mark + kInArchive.size());
  data.path = path.native().substr(0, mark + kInArchive.size() - 1);
  return data;
}

}  // namespace

std::unique_ptr<ImageSource> open_source(const std::vector<fs::path>& paths, const Options& options, Split split) {
  const auto stream = std::make_shared<Stream>(options);
  std::vector<std::unique_ptr<ImageSource>> parts;
  for (const fs::path& path : paths) {
    const auto open = is_remote(path.native()) ? open_remote : open_local;
    parts.push_back(open(data_at(path, options, stream), split));
    if (const std::optional<Options> arrays = options_for_arrays(parts.back()->contents, options)) {
      parts.back() = open(data_at(path, *arrays, stream), split);
      refuse_batches(*parts.back());
    }
    if (parts.back()->contents.images == 0) return std::move(parts.back());  // for the caller to refuse
  }
  std::unique_ptr<ImageSource> opened = join_sources(std::move(parts));
  check_formats(*opened, options);
  opened->contents.stream = stream->plan(opened->contents.images);
  if (std::ranges::any_of(paths, [](const fs::path& path) { return is_remote(path.native()); }))
    opened->contents.stream.retry_seconds = stream->retry_seconds();
  opened->rules = pixel_rules_of(options);
  return opened;
}

std::string known_sources() {
  Names descriptions = names_of(all_sources(), &SourceSpec::description);
  std::ranges::reverse(descriptions);  // the commonest are recognised last
  descriptions.back().insert(0, "or ");
  return listed(descriptions);
}

}  // namespace core

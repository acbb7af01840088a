#include "core/upload/bucket_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/url.hpp"
#include "core/store/checkpoint.hpp"

namespace core {
namespace {

constexpr const char* kIndexName = "upload.json";
constexpr size_t kMostIndexBytes = size_t{16} << 20;
constexpr size_t kDigitsInName = 12;

// Servers and libcurl make another path of one with such parts.
bool has_odd_part(const std::string& path) {
  const std::string enclosed = "/" + path + "/";
  return std::ranges::any_of(std::array{"//", "/./", "/../"},
                             [&](const char* odd) { return enclosed.find(odd) != std::string::npos; });
}

std::string without_last_slash(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  return url;
}

void check_names(const UploadIndex& index) {
  const auto require = [](bool holds, const std::string& name) {
    if (!holds) throw std::runtime_error("it has the name " + in_quotes(name));
  };
  require(is_name(index.run, "-"), index.run);
  for (const Names* names : {&index.checkpoints, &index.unfinished}) {
    for (const std::string& name : *names) require(step_in_bucket_name(name) >= 0, name);
  }
  for (const auto& [label, name] : index.labels) {
    require(is_name(label, "-") && label != "last" && !label.starts_with("step-"), label);
    require(std::ranges::count(index.checkpoints, name) > 0, name);
  }
  for (const auto& [name, digest] : index.files) require(is_uploadable_name(name), name);
  if (index.attempt < 0 || index.attempt > INT32_MAX) throw std::runtime_error("its attempt is out of range");
}

}  // namespace

int64_t UploadIndex::newest_step() const { return checkpoints.empty() ? -1 : step_in_bucket_name(checkpoints.front()); }

std::string bucket_name_of(int64_t step, std::string_view checksums) {
  const std::string digest = digest_of({checksums});
  return fmt::format("step-{}-{}", step, digest.substr(digest.find(':') + 1, kDigitsInName));
}

int64_t step_in_bucket_name(const std::string& name) {
  const size_t dash = name.rfind('-');
  if (!is_name(name, "-") || dash == std::string::npos || name.size() - dash - 1 != kDigitsInName) return -1;
  return std::max<int64_t>(-1, step_in_name(name.substr(0, dash)).value_or(-1));
}

bool is_uploadable_name(const std::string& name) {
  constexpr size_t kMostNameBytes = 512;
  const std::string first = name.substr(0, name.find('/'));
  return name.size() <= kMostNameBytes && printable(name) == name && !has_odd_part(name) &&
         ("/" + name).find("/.") == std::string::npos && first != "checkpoints" && first != kIndexName &&
         !first.starts_with("previous-");
}

std::string fault_in_run_url(const std::string& url) {
  constexpr std::string_view kScheme = "s3://";
  if (may_hold_secret(url)) return "holds a password or a key, expected s3://BUCKET/PATH";
  const std::string rest = url.starts_with(kScheme) ? without_last_slash(url.substr(kScheme.size())) : "";
  const bool is_sound = is_name(rest.substr(0, rest.find('/')), ".-") && !has_odd_part(rest) && printable(url) == url;
  return is_sound ? "" : fmt::format("is {}, expected s3://BUCKET/PATH", in_quotes(url));
}

BucketRun::BucketRun(const std::string& url, double retry_seconds)
    : bucket(url, retry_seconds), url_(without_last_slash(url)) {}

std::optional<UploadIndex> BucketRun::read_index() {
  const std::optional<S3Writer::Content> content = bucket.read(url_of(kIndexName), kMostIndexBytes);
  if (!content) return std::nullopt;
  int64_t format = 0;
  try {
    const Json json = parse_json(content->bytes);
    format = json.at("format");
    if (format <= kUploadFormat) {
      UploadIndex index{json.at("run"),    json.at("attempt"), json.at("writer"),    json.at("checkpoints"),
                        json.at("labels"), json.at("files"),   json.at("unfinished")};
      check_names(index);
      return index;
    }
  } catch (const std::exception& error) {
    throw StoreError({fmt::format("{} is damaged, or is not ssl-run's: {}", url_of(kIndexName), error.what()),
                      "name another place; to go on from a checkpoint there, download it and give it to --resume"},
                     0);
  }
  throw StoreError(
      {fmt::format("{} holds a run in format {}, and this ssl-run reads up to {}", url_, format, kUploadFormat),
       "upgrade ssl-run"},
      0);
}

void BucketRun::write_index(const UploadIndex& index) {
  const std::string text = to_text({{"format", kUploadFormat},
                                    {"run", index.run},
                                    {"attempt", index.attempt},
                                    {"writer", index.writer},
                                    {"checkpoints", index.checkpoints},
                                    {"labels", index.labels},
                                    {"files", index.files},
                                    {"unfinished", index.unfinished}});
  bucket.put(url_of(kIndexName), std::ssize(text), [&](const Sink& sink) { sink(text); });
}

void BucketRun::require_empty() {
  bucket.list(url_of(""), [&](const RemoteObject& object) {
    throw StoreError({fmt::format("{} holds files that are not this run's, such as {}", url_,
                                  in_quotes(object.url.substr(url_.size() + 1))),
                      "name a path that is empty"},
                     0);
  });
}

// A file is replaced before the index is, so after a kill only its own metadata may know its digest.
std::optional<std::string> BucketRun::read_sound_file(const UploadIndex& index, const std::string& name) {
  if (!index.files.contains(name)) return std::nullopt;
  std::optional<S3Writer::Content> content = bucket.read(url_of(name), kMostUploadedFileBytes);
  if (!content) return std::nullopt;
  const std::string digest = digest_of({content->bytes});
  const bool is_newer = content->metadata["run"] == index.run && content->metadata["digest"] == digest;
  return is_newer || digest == index.files.at(name) ? std::optional(std::move(content->bytes)) : std::nullopt;
}

}  // namespace core

#include "core/http/hub.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "core/base/digest.hpp"
#include "core/base/environment.hpp"
#include "core/base/json.hpp"
#include "core/base/problems.hpp"
#include "core/base/progress.hpp"
#include "core/http/hub_settings.hpp"
#include "core/http/request.hpp"

namespace core {
namespace {

constexpr size_t kCommitDigits = 40;
constexpr size_t kSha256Digits = 64;
constexpr int kMostFruitlessTries = 3;
constexpr std::array kConfigFiles = {kModelConfig, kPreprocessorConfig};
constexpr std::array kWeightFiles = {"model.safetensors", kShardIndex, "pytorch_model.bin"};

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::set<std::string> shards_of(const fs::path& index) {
  std::set<std::string> names;
  try {
    const Json listing = parse_json(read_file(index, size_t{16} << 20));
    for (const Json& name : listing.at("weight_map")) names.insert(name.get<std::string>());
  } catch (const std::exception&) {
    names.clear();
  }
  if (!names.empty() && std::ranges::all_of(names, is_plain_part)) return names;
  throw Refusal(Problem{shown(index) + " is damaged, expected a weight_map that names files beside it",
                        "copy or download it again"});
}

struct NoAnswer : Refusal {
  using Refusal::Refusal;
};

class HubModel {
 public:
  HubModel(const std::string& name, const std::string& subject) : subject_(subject + ": " + name) {
    const size_t at = name.find('@');
    repository_ = name.substr(0, at).substr(std::strlen("hf:"));
    if (at != std::string::npos) revision_ = name.substr(at + 1);
    const size_t slash = repository_.find('/');
    if (slash == std::string::npos || !is_plain_part(repository_.substr(0, slash)) ||
        !is_plain_part(repository_.substr(slash + 1)) || !is_plain_part(revision_)) {
      throw Refusal(
          Problem{fmt::format("{} is {}, expected hf:ORG/NAME or hf:ORG/NAME@REVISION", subject, in_quotes(name)),
                  "write it as in hf:facebook/dinov2-small"});
    }
    cache_ = resolve_path(variable_or("HF_HUB_CACHE", hub_home() / "hub"), {}) /
             fmt::format("models--{}--{}", repository_.substr(0, slash), repository_.substr(slash + 1));
  }

  HubSnapshot fetch() {
    const bool is_pinned = is_hex(revision_, kCommitDigits);
    const std::string known = is_pinned ? revision_ : first_word_in(cache_ / "refs" / revision_);
    const bool is_cached = is_hex(known, kCommitDigits) && is_whole(cache_ / "snapshots" / known);
    const bool is_offline = is_hub_offline();
    if (is_cached && (is_offline || (is_pinned && unasked_configs(known).empty()))) return from_cache(known);
    if (is_offline) {
      throw Refusal(Problem{fmt::format("{} is not in {}, and HF_HUB_OFFLINE is set", subject_, shown(cache_)),
                            "unset it, or run ssl-run check once on a machine with a network and the same HF_HOME"});
    }
    try {
      fetch_files();
    } catch (const NoAnswer&) {
      if (!is_cached) throw;
      tell(fmt::format("warning: {}: the hub cannot be reached, so the copy in the cache is used", subject_));
      return from_cache(known);
    }
    if (!is_pinned && known != commit_) {
      make_folder(cache_ / "refs");
      write_file(cache_ / "refs" / revision_, {commit_});
    }
    return snapshot(commit_);
  }

 private:
  static bool is_whole(const fs::path& folder) {
    const std::vector<fs::path> files = weight_files_in(folder);
    return !files.empty() && std::ranges::all_of(files, [](const fs::path& file) { return fs::exists(file); });
  }

  HubSnapshot snapshot(const std::string& commit) const {
    return {cache_ / "snapshots" / commit, fmt::format("hf:{}@{}", repository_, commit)};
  }

  // As huggingface_hub notes that a commit has no such file.
  fs::path absence_note(const std::string& commit, const std::string& file) const {
    return cache_ / ".no_exist" / commit / file;
  }

  // Python fetches only the files that it needs. timm's models have all in config.json.
  Names unasked_configs(const std::string& commit) const {
    Names unasked;
    for (const char* file : kConfigFiles) {
      const bool is_needed = file == std::string_view(kModelConfig) || !repository_.starts_with("timm/");
      if (is_needed && !fs::exists(snapshot(commit).folder / file) && !fs::exists(absence_note(commit, file)))
        unasked.emplace_back(file);
    }
    return unasked;
  }

  HubSnapshot from_cache(const std::string& commit) const {
    if (const Names unasked = unasked_configs(commit); !unasked.empty()) {
      tell(
          fmt::format("warning: {}: the cache lacks {}, so the trunk's keys and its normalisation are guessed; run "
                      "ssl-run check once with a network",
                      subject_, listed(unasked)));
    }
    return snapshot(commit);
  }

  // The weights come last, since a snapshot that has them counts as whole.
  void fetch_files() {
    for (const char* file : kConfigFiles) fetch_file(file);
    const auto* found = std::ranges::find_if(kWeightFiles, [&](const char* file) { return fetch_file(file); });
    if (found == kWeightFiles.end()) refuse_unknown("has no model.safetensors or pytorch_model.bin on the hub");
    for (const std::string& file : unasked_configs(commit_)) {
      make_folder(absence_note(commit_, file).parent_path());
      write_file(absence_note(commit_, file), {});
    }
    if (*found != std::string_view(kShardIndex)) return;
    for (const std::string& shard : shards_of(snapshot(commit_).folder / kShardIndex)) {
      if (!fetch_file(shard)) refuse_unknown("lacks its shard " + shard);
    }
  }

  [[noreturn]] void refuse_unknown(const std::string& text) const {
    const Names usual = {"facebook/dinov2-small",       "facebook/dinov2-base", "facebook/dinov2-large",
                         "facebook/dinov2-giant",       "microsoft/resnet-50",  "timm/resnet50.a1_in1k",
                         "google/vit-base-patch16-224", "timm/resnet18.a1_in1k"};
    throw Refusal(Problem{subject_ + " " + text,
                          "correct the name or the revision; for a private or gated model, set HF_TOKEN to a token "
                          "that may read it",
                          std::ranges::count(usual, repository_) > 0 ? Names{} : closest_note(repository_, usual)});
  }

  HttpDownload request_for(const std::string& file) const {
    return {
        fmt::format("{}/{}/resolve/{}/{}", hub_endpoint(), repository_, commit_.empty() ? revision_ : commit_, file),
        headers_};
  }

  [[noreturn]] void refuse_without_answer(const HttpResponse& response) const {
    throw NoAnswer(
        Problem{fmt::format("{} cannot be downloaded: {}", subject_,
                            response.body.empty() ? fmt::format("the hub answered with status {}", response.status)
                                                  : response.body),
                "check the network and HF_ENDPOINT, and run this again; it goes on where it stopped"});
  }

  // False if the model has no such file.
  bool fetch_file(const std::string& file) {
    if (!commit_.empty() && fs::exists(snapshot(commit_).folder / file)) return true;
    HttpDownload head = request_for(file);
    const HttpResponse response = http_module().download(head);
    if (response.status == 404) return false;
    if (response.status == 401 || response.status == 403)
      refuse_unknown(fmt::format("is no model that the hub lets you read (status {})", response.status));
    if (response.status != 200) refuse_without_answer(response);

    std::map<std::string, std::string>& said = head.answer_headers;
    std::string etag = said[said.contains("x-linked-etag") ? "x-linked-etag" : "etag"];
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    if (commit_.empty()) commit_ = said["x-repo-commit"];
    if (!is_hex(commit_, kCommitDigits) || !is_plain_part(etag))
      refuse_without_answer({HttpResponse::kNoAnswer, "the server names no commit and no ETag, so it is not a hub"});

    const fs::path locks = cache_.parent_path() / ".locks" / cache_.filename();
    const fs::path link = snapshot(commit_).folder / file;
    if (fs::exists(link)) return true;
    for (const fs::path& folder : {locks, cache_ / "blobs", link.parent_path()}) make_folder(folder);
    const Descriptor lock(locks / (etag + ".lock"), O_CREAT | O_RDWR);
    flock(lock.number(), LOCK_EX);
    const fs::path blob = cache_ / "blobs" / etag;
    if (!fs::exists(blob)) download_blob(file, blob, std::strtoll(said["content-length"].c_str(), nullptr, 10));
    if (!fs::is_symlink(link)) fs::create_symlink("../../blobs" / blob.filename(), link);
    return true;
  }

  void download_blob(const std::string& file, const fs::path& blob, int64_t size) const {
    const fs::path part = blob.string() + ".incomplete";
    for (int fruitless = 0;;) {
      std::ofstream out(part, std::ios::binary | std::ios::app);
      HttpDownload download = request_for(file);
      const auto start = download.offset = out ? static_cast<int64_t>(fs::file_size(part)) : 0;
      int64_t have = start;
      Progress progress(fmt::format("downloading {} of {}", file, repository_), (size - start) >> 20, "megabyte");
      download.take = [&](std::string_view bytes) {
        const int64_t before = std::exchange(have, have + std::ssize(bytes));
        progress.advance((have >> 20) - (before >> 20));
        return (out << bytes).good();
      };
      const HttpResponse response = http_module().download(download);
      if (!out.flush()) throw FileError(fmt::format("cannot write {}: {}", shown(part), std::strerror(errno)));
      if (response.status == 200 || response.status == 206) {
        if (have >> 20 > 0) progress.finish();
        break;
      }
      if (response.status == kRangeRefused) fs::remove(part);
      // A server that cuts every answer short and takes no range would otherwise be asked for ever.
      fruitless += have == start ? 1 : 0;
      if (fruitless == kMostFruitlessTries) refuse_without_answer(response);
      std::this_thread::sleep_for(std::chrono::milliseconds(200 << fruitless));
    }
    const std::string etag = blob.filename();
    if (is_hex(etag, kSha256Digits) && digest_of_file(part) != "sha256:" + etag) {
      fs::remove(part);
      throw Refusal(Problem{fmt::format("{}: {} came with another digest than the hub gave for it", subject_, file),
                            "run this again, which downloads it anew"});
    }
    put_in_place(part, blob);
  }

  std::string subject_;
  std::string repository_;
  std::string revision_ = "main";
  std::string commit_;
  fs::path cache_;
  Names headers_ = hub_headers();
};

}  // namespace

std::vector<fs::path> weight_files_in(const fs::path& folder) {
  for (const std::string_view name : kWeightFiles) {
    if (std::error_code absent; !fs::exists(folder / name, absent)) continue;
    if (name != kShardIndex) return {folder / name};
    std::vector<fs::path> shards;
    for (const std::string& shard : shards_of(folder / name)) shards.push_back(folder / shard);
    return shards;
  }
  return {};
}

HubSnapshot fetch_from_hub(const std::string& name, const std::string& subject) {
  // Start-up asks several times, the later ones by the commit.
  static std::map<std::string, HubSnapshot> fetched;
  if (const auto known = fetched.find(name); known != fetched.end()) return known->second;
  try {
    const HubSnapshot snapshot = HubModel(name, subject).fetch();
    return fetched[name] = fetched[snapshot.pinned] = snapshot;
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("{}: {} cannot be kept: {}", subject, name, error.what()),
                          "set HF_HOME to a folder with room that you may write to"});
  }
}

std::string digest_of_file(const fs::path& file) {
  std::error_code unresolved;
  const fs::path real = fs::canonical(file, unresolved);
  if (real.parent_path().filename() == "blobs" && is_hex(real.filename().native(), kSha256Digits))
    return "sha256:" + real.filename().string();
  return digest_of({MappedFile(file).bytes()});
}

}  // namespace core

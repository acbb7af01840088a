#include "core/data/sources/remote.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <future>

#include "core/base/progress.hpp"
#include "core/data/sources/class_folders.hpp"
#include "core/data/sources/containers.hpp"
#include "core/data/sources/file_pattern.hpp"
#include "core/data/stream/stream.hpp"
#include "core/http/stores.hpp"

namespace core {
namespace {

using SharedStore = std::shared_ptr<ObjectStore>;

// Each image is an object of its own.
class RemoteFolder : public ImageSource {
 public:
  // `versions` has a checksum of that of each listed file.
  RemoteFolder(std::string root, const FileTable& listed, const std::deque<uint32_t>& versions, SharedStore store,
               const DataPath& data)
      : root_(std::move(root)), store_(std::move(store)), stream_(data.stream) {
    contents = {"a remote folder", 0, {root_}};
    for (const uint32_t place : read_as_folder(listed, root_, FormatChoice(data.options), files_, contents))
      versions_.push_back(versions[place]);
    int64_t bytes = 0;
    for (int64_t index = 0; index < files_.size(); ++index) bytes += files_.bytes(index);
    stream_->expect_ranges(bytes, /*is_shard=*/false);
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const int64_t bytes = files_.bytes(index);
    check_stored_size(bytes);
    char* const out = buffer.hold(bytes);
    try {
      if (bytes > 0) read_exactly(stream_->cache().open(entry_of(index)), 0, bytes, out);
    } catch (const StoreError& error) {
      if (error.status != 404) throw;
      throw BadImage("does not exist");
    }
    return {{out, static_cast<size_t>(bytes)}};
  }

  void fetch(int64_t index) const override {
    if (files_.bytes(index) <= kMaxImageBytes) stream_->cache().prepare(entry_of(index));
  }

  std::string name(int64_t index) const override { return std::string(files_.name(index)); }
  std::string place(int64_t index) const override { return root_ + name(index); }
  uint32_t checksum() const override { return files_.checksum(*this); }

 private:
  CacheEntry entry_of(int64_t index) const {
    const DataFile file({place(index), files_.bytes(index)}, store_);
    return {file.key_of(fmt::format("{:08x}", versions_[index])), file.bytes(),
            [file](const Sink& sink) { file.copy(0, file.bytes(), sink); }};
  }

  std::string root_;  // with a slash at its end
  SharedStore store_;
  std::shared_ptr<Stream> stream_;
  FileTable files_;
  std::deque<uint32_t> versions_;
};

[[noreturn]] void refuse_absent(const std::string& url, const Names& others = {}) {
  throw Refusal(Problem{url + " does not exist, expected a file or a folder with data", "correct the name",
                        closest_note(url, others)});
}

// A listing does not tell whether they have been restored, so some are asked for.
void require_restored(std::vector<DataFile> files) {
  constexpr size_t kMostTried = 32;
  std::erase_if(files, [](const DataFile& file) { return !file.may_be_archived() || file.bytes() == 0; });
  for (size_t i = 0, count = std::min(files.size(), kMostTried); i < count; ++i)
    files[i * files.size() / count].read(0, 1);
}

// For a service that lists nothing, or not for this user.
std::vector<DataFile> find_each(const Names& urls, const SharedStore& store) {
  constexpr size_t kAtOnce = 32;
  std::vector<DataFile> files;
  for (size_t start = 0; start < urls.size(); start = files.size()) {
    std::vector<std::future<std::optional<RemoteObject>>> found;
    for (size_t i = start; i < std::min(urls.size(), start == 0 ? 1 : start + kAtOnce); ++i)
      found.push_back(std::async(std::launch::async, [&, i] { return store->find(urls[i]); }));
    for (auto& each : found) {
      const std::optional<RemoteObject> object = each.get();
      if (!object) refuse_absent(urls[files.size()]);
      files.emplace_back(*object, store);
    }
  }
  return files;
}

std::vector<DataFile> find_matches(const std::string& pattern, const SharedStore& store) {
  const Names urls = expand_braces(pattern);
  const bool needs_list = pattern.find('*') != std::string::npos;
  if (!store->can_list() && needs_list)
    refuse_file(pattern, "has a *, but a web server lists no files", "write a range, as in shard-{000..127}.tar");
  if (!store->can_list()) return find_each(urls, store);
  std::map<std::string, RemoteObject> objects;
  try {
    store->list(pattern.substr(0, pattern.find_first_of("{*?[")),
                [&](const RemoteObject& object) { objects.emplace(object.url, object); });
  } catch (const StoreError& error) {
    if (error.status != 403 || needs_list) throw;
    return find_each(urls, store);
  }
  std::vector<DataFile> files;
  for (const std::string& url : urls) {
    const size_t before = files.size();
    if (objects.contains(url)) {
      files.emplace_back(objects.at(url), store);
    } else if (has_wildcard(url)) {
      for (const auto& [name, object] : objects) {
        if (fnmatch(url.c_str(), name.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0) files.emplace_back(object, store);
      }
    }
    if (files.size() == before) refuse_absent(url, has_wildcard(url) ? Names{} : keys_of(objects));
  }
  require_restored(files);
  return files;
}

RemoteData list_folder(const std::string& url, const SharedStore& store, const DataPath& data, Split split) {
  const std::string root = url.ends_with('/') ? url : url + "/";
  FileTable listed;
  std::deque<uint32_t> versions;
  std::map<std::string, RemoteObject> containers;
  int64_t images = 0;
  std::optional<RemoteObject> first_image;
  std::vector<DataFile> archived_images;
  Progress progress("listing " + root, 0, "file");
  const Clock::time_point began = Clock::now();
  store->list(root, [&](const RemoteObject& object) {
    const std::string name = object.url.substr(root.size());
    listed.add(name, object.bytes);
    versions.push_back(crc_of(object.version));
    progress.advance(1);
    if (has_hidden_part(name)) return;
    if (container_named(name)) containers.emplace(name, object);
    if (!has_image_extension(name)) return;
    ++images;
    if (!first_image && object.bytes > 0) first_image = object;
    if (object.may_be_archived) archived_images.emplace_back(object, store);
  });
  if (listed.size() == 0) refuse_absent(url);
  if (seconds_since(began) > 0.1) progress.finish();
  if (!outnumber_images(std::ssize(containers), images)) {
    // The cache may hold all that start-up reads, from a time when it was still allowed.
    if (first_image) DataFile(*first_image, store).read(0, 1);
    require_restored(archived_images);
    return {{}, std::make_unique<RemoteFolder>(root, listed, versions, store, data)};
  }
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, object] : containers) sizes[name] = object.bytes;
  const ChosenContainers chosen = choose_containers(root, sizes, split);
  RemoteData found{{}, nullptr, chosen.doubts};
  for (const std::string& name : chosen.names) found.files.emplace_back(containers.at(name), store);
  require_restored(found.files);
  return found;
}

}  // namespace

FileBytes downloaded(const DataFile& file, const Stream& stream) {
  const auto download = [&](const Sink& sink) {
    Progress progress("downloading " + file.filename(), file.bytes() >> 20, "megabyte");
    int64_t have = 0;
    file.copy(0, file.bytes(), [&](std::string_view part) {
      sink(part);
      const int64_t before = std::exchange(have, have + std::ssize(part));
      progress.advance((have >> 20) - (before >> 20));
    });
    if (have >> 20 > 0) progress.finish();
  };
  try {
    const Descriptor copy = stream.cache().open({file.key_of("whole"), file.bytes(), download});
    FileBytes mapped = FileBytes::map(fmt::format("/proc/self/fd/{}", copy.number()));
    mapped.path = file.path();
    return mapped;
  } catch (const PastCacheSize& error) {
    refuse_file(file.path(), fmt::format("must be downloaded whole, and {}", error.what()),
                "raise data.cache.size_gb, or stream the images from tar shards");
  }
}

RemoteData look_up_url(const DataPath& data, Split split) {
  const std::string& url = data.path.native();
  const SharedStore store = open_store(url, data.stream->retry_seconds());
  if (url.find_first_of("{*") != std::string::npos) return {find_matches(url, store), nullptr};
  if (!store->can_list()) {
    if (url.ends_with('/')) refuse_file(url, "is a folder, but a web server lists no files", "name a file, or a range");
    return {find_each({url}, store), nullptr};
  }
  try {
    const bool may_be_object = !url.ends_with('/') && std::ranges::count(url, '/') > (url.starts_with("s3:") ? 2 : 1);
    if (const auto object = may_be_object ? store->find(url) : std::nullopt)
      return {{DataFile(*object, store)}, nullptr};
  } catch (const StoreError& error) {
    // One who may read only what lies in a folder is not told that no object has the folder's name.
    if (error.status != 403 || container_named(url)) throw;
  }
  return list_folder(url, store, data, split);
}

}  // namespace core

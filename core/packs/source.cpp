#include "core/packs/source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "core/base/shared_library.hpp"
#include "core/packs/git.hpp"
#include "core/packs/spool.hpp"

namespace core::packs {
namespace {

const Transfer& transfer() {
  const fs::path module = install_root() / "lib/sslrun/transfer.so";
  try {
    return *static_cast<const Transfer*>(load_symbol(module, "sslrun_transfer"));
  } catch (const std::runtime_error& error) {
    throw Refusal(
        Problem{fmt::format("{} cannot be loaded: {}", shown(module), error.what()), "install ssl-run again"});
  }
}

// Runs `read`, and words its failure.
template <class Read>
auto reading(const std::string& subject, const char* fix, const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("{}: {}", subject, error.what()), fix});
  }
}

Files read_folder(const fs::path& folder) {
  Files files;
  // Some other folder, which may be large, is not read only to be refused.
  if (!fs::exists(fs::symlink_status(folder / kIndexFile))) return files;
  size_t room = kMaxPackBytes;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_clutter(name)) continue;
    if (entry.is_symlink() || !entry.is_regular_file())
      throw FileError(
          fmt::format("{} is {}, expected a file", name, entry.is_symlink() ? "a link" : "a folder or a device"));
    if (files.size() == kMaxPackEntries || entry.file_size() > room)
      throw FileError(fmt::format("it is past the limit of {} files and {} MiB", kMaxPackEntries, kMaxPackBytes >> 20));
    room -= (files[name] = read_file(entry.path(), room)).size();
  }
  return files;
}

RawPack untar_with_spools(RawPack raw, std::string_view bytes) {
  OpenFiles spooled;
  Files files = transfer().untar(bytes, [&](const std::string& path) -> Sink {
    if (is_desktop_file(path)) return [](std::string_view) {};
    if (spooled.size() == kMaxDataFiles)
      throw FileError(fmt::format("it is past the limit of {} data files", kMaxDataFiles));
    const Spool spool;
    spooled[path] = spool.file();
    return spool.sink();
  });
  const std::string data_folder = top_of_pack(files) + kDataFolder + "/";
  for (const auto& [path, file] : spooled) {
    if (!path.starts_with(data_folder)) continue;
    raw.data[path.substr(data_folder.size())] = file;
    files.erase(path);
  }
  raw.files = from_top_of_pack(std::move(files));
  return raw;
}

RawPack read_archive(const std::string& subject, const fs::path& place, std::string_view bytes) {
  return reading(subject, "get the pack again, as a tar of only the folder that ssl-run pack build made",
                 [&] { return untar_with_spools({subject, place, {}}, bytes); });
}

// An archive that `fetch` hands over part by part.
RawPack fetch_archive(const std::string& subject, const char* fix, const Writer& fetch) {
  const MappedFile archive = reading(subject, fix, [&] {
    const Spool spool;
    fetch(spool.sink());
    return MappedFile(path_of_open(*spool.file()));
  });
  return read_archive(subject, {}, archive.bytes());
}

// Passwords and tokens stand before the host, or in the query.
std::string without_secrets(std::string url) {
  const size_t scheme = url.find("://");
  if (scheme == std::string::npos) return url;
  const size_t host = scheme + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (at != std::string::npos && at >= host) url.erase(host, at + 1 - host);
  return url.substr(0, url.find('?'));
}

}  // namespace

bool is_archive_name(std::string_view name) {
  const Names endings = {".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.zst"};
  return std::ranges::any_of(endings, [&](const std::string& ending) { return name.ends_with(ending); });
}

RawPack read_raw_pack(const fs::path& place, const std::string& label) {
  const std::string subject = "pack " + (label.empty() ? shown(place) : label);
  const char* const fix = "name a folder that holds only what ssl-run pack build made, or a tar of one";
  std::error_code absent;
  if (fs::is_directory(place, absent))
    return {subject, place, reading(subject, fix, [&] { return read_folder(place); }), true};
  if (fs::is_fifo(place, absent))
    return read_archive(subject, place, reading(subject, fix, [&] { return read_file(place, kMaxPackBytes); }));
  return read_archive(subject, place, reading(subject, fix, [&] { return MappedFile(place); }).bytes());
}

RawPack fetch_raw_pack(const std::string& source) {
  constexpr std::string_view kFile = "file://";
  const std::string subject = "pack " + without_secrets(source);
  if (source.starts_with(kFile) && is_archive_name(source)) return read_raw_pack(source.substr(kFile.size()));
  if (is_git_url(source)) {
    const char* const fix = "check the address, and what follows it: URL#REF or URL#REF:FOLDER";
    return fetch_archive(subject, fix, [&](const Sink& sink) { archive_from_git(source, sink); });
  }
  if (source.find("://") == std::string::npos) return read_raw_pack(resolve_path(source, {}));
  const char* const fix =
      "check the https address and the network; SSL_CERT_FILE names your own certificates, and git+URL a repository";
  return fetch_archive(subject, fix, [&](const Sink& sink) { transfer().download(source, sink); });
}

}  // namespace core::packs

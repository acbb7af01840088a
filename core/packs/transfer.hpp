// What needs libarchive or libcurl. They bring some forty libraries, which would double the time that the program takes
// to launch, so this is a module that is loaded on first use. Its functions throw std::runtime_error.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace core::packs {

constexpr size_t kMaxPackBytes = size_t{256} << 20;  // of all that is read into memory: all but the data files
constexpr size_t kMaxDataBytes = size_t{8} << 30;    // of the data files together
constexpr size_t kMaxArchiveBytes = kMaxPackBytes + kMaxDataBytes;
constexpr size_t kMaxPackEntries = 1024;
constexpr size_t kMaxDataFiles = 256;  // each is held open while its pack is checked

// Where a pack has its data files and configs. Releases that know only format 1 pass over a hidden folder, so they get
// as far as the index, and ask for an upgrade.
constexpr const char* kDataFolder = ".files";

// The bytes of each file, by its relative path.
using Files = std::map<std::string, std::string>;

using TakeBytes = std::function<void(std::string_view)>;

// Gives what is to take the bytes of the data file with this path.
using TakeDataFile = std::function<TakeBytes(const std::string& path)>;

// Reads a tar, plain or compressed with gzip, xz or zstd, into memory. It may hold only files and folders, under paths
// that stay inside it. A file under a kDataFolder goes to `take`, and is empty in the result.
Files untar(std::string_view archive, const TakeDataFile& take);

// Over https, or over http from this machine.
void download(const std::string& url, const TakeBytes& take);

// The module's one symbol, sslrun_transfer.
struct Transfer {
  decltype(&packs::untar) untar;
  decltype(&packs::download) download;
};

}  // namespace core::packs

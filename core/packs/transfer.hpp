// What needs libarchive or libcurl. They bring some forty libraries, which would double the time that the program takes
// to launch, so this is a module that is loaded on first use. Its functions throw std::runtime_error.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace core::packs {

constexpr size_t kMaxPackBytes = size_t{256} << 20;  // of a download, of an archive, and of all files together
constexpr size_t kMaxPackEntries = 1024;

// The bytes of each file, by its relative path.
using Files = std::map<std::string, std::string>;

// Reads a tar, plain or compressed with gzip, xz or zstd, into memory. It may hold only files and folders, under paths
// that stay inside it.
Files untar(std::string_view archive);

// Over https, or over http from this machine.
std::string download(const std::string& url);

// The module's one symbol, sslrun_transfer.
struct Transfer {
  decltype(&packs::untar) untar;
  decltype(&packs::download) download;
};

}  // namespace core::packs

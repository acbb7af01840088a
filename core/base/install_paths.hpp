// Where the product's own files are. The build tree mirrors the installed one, and either can be moved.
#pragma once

#include <filesystem>

namespace core {

// The folder above the one that holds the running program.
std::filesystem::path install_root();

// $SSLRUN_CACHE, or ssl-run in the user's cache folder.
std::filesystem::path cache_folder();

}  // namespace core

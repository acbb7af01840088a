// Where the product's own files are. The build tree mirrors the installed one, and either can be moved.
#pragma once

#include <filesystem>

namespace core {

// The folder that holds bin/ and lib/.
std::filesystem::path install_root();

// The folder that holds the Python package sslrun.
std::filesystem::path python_package_folder();

// $SSLRUN_CACHE, or ssl-run in the user's cache folder.
std::filesystem::path cache_folder();

}  // namespace core

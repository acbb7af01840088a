// Compressed tar files. libarchive's filters bring many libraries, so they are in a module that is loaded when needed.
#pragma once

#include "core/base/files.hpp"

namespace core {

// Gives the next part of a file, which lasts until the next call, and nothing at its end.
using NextPart = std::function<std::string_view()>;

// The module's one symbol, sslrun_decompress. Throws BadImage, and what the two functions throw.
using Decompress = void(const NextPart& next, const Sink& sink);

}  // namespace core

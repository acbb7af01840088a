// The kinds of data that can be opened.
#pragma once

#include "core/data/sources/source.hpp"

// Each NAME is the file NAME.cpp beside this one, which defines NAME_source(). The first that recognises a path opens
// it, so those with a signature come before those without.
#define SSLRUN_DATA_SOURCES(SOURCE) \
  SOURCE(packed)                    \
  SOURCE(npy)                       \
  SOURCE(cifar)                     \
  SOURCE(shards)                    \
  SOURCE(parquet)                   \
  SOURCE(zip)                       \
  SOURCE(idx)                       \
  SOURCE(list)                      \
  SOURCE(folder)

namespace core {

#define SSLRUN_DECLARE_SOURCE(name) SourceSpec name##_source();
SSLRUN_DATA_SOURCES(SSLRUN_DECLARE_SOURCE)
#undef SSLRUN_DECLARE_SOURCE

// Each path is a folder, a file, a pattern such as train-{000..127}.tar, or the URL of one of those. Several make one
// source. Refuses what no source recognises or can open, and may throw FileError and StoreError.
std::unique_ptr<ImageSource> open_source(const std::vector<fs::path>& paths, const Options& options, Split split);

// "a packed file, ..., or a folder of images"
std::string known_sources();

}  // namespace core

// A pack's data files and configs. They may be gigabytes, so each is opened once and only ever read in blocks.
#pragma once

#include <map>

#include "core/packs/index.hpp"

namespace core::packs {

// Up to this size a file is hashed whenever its pack is opened, and used from a sealed copy. A larger one is hashed
// only for those who use it.
constexpr int64_t kMaxSmallFileBytes = 16 << 20;

// By their names in the index.
using OpenFiles = std::map<std::string, std::shared_ptr<const Descriptor>>;

// Whether it is what macOS leaves in any folder. Such a file is never read.
bool is_desktop_file(const fs::path& name);

// All files under the folder; none if it is not there. Throws FileError for a link, a device, or too many files.
OpenFiles open_data_files(const fs::path& folder);

int64_t size_of(const Descriptor& file);

// Hands the sink all of the file, and gives the digest of what it was handed. Throws FileError.
std::string stream_and_hash(const Descriptor& file, const Sink& sink);

}  // namespace core::packs

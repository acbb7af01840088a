// What a URL stands for.
#pragma once

#include "core/data/sources/source.hpp"
#include "core/data/stream/data_file.hpp"

namespace core {

// One of the two is there.
struct RemoteData {
  std::vector<DataFile> files;          // each of which holds many images
  std::unique_ptr<ImageSource> folder;  // of images
  Names doubts{};
};

// Its path names an object, a pattern, or a folder of images or of containers. Refuses what is not there, and throws
// StoreError.
RemoteData look_up_url(const DataPath& data, Split split);

// The mapping outlives the copy's place in the cache.
FileBytes downloaded(const DataFile& file, const Stream& stream);

}  // namespace core

// Files that hold many images, and which of those in a folder or a bucket are meant.
#pragma once

#include "core/data/sources/source.hpp"
#include "core/data/stream/data_file.hpp"

namespace core {

// A folder that has several kinds means the first: img2dataset writes a Parquet file of captions beside each shard.
enum class Container { kTar, kParquet, kZip };

// By its extension.
std::optional<Container> container_named(std::string_view name);

// `names` are relative to `folder`, and name containers. Gives those of the first kind, in order. If their names tell
// of several splits, as the hub's do, it gives those that suit `split`, or refuses.
Names choose_containers(const fs::path& folder, Names names, Split split);

// Its files, remote or not.
std::vector<DataFile> data_files_of(const DataPath& data);

}  // namespace core

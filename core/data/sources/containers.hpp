// Files that hold many images, and which of those in a folder or a bucket are meant.
#pragma once

#include "core/data/sources/source.hpp"
#include "core/data/stream/data_file.hpp"

namespace core {

enum class Container { kTar, kParquet, kZip };

// By its extension.
std::optional<Container> container_named(std::string_view name);

// Whether a folder stands for its containers. It may also have a few pictures, such as those of a README.
inline bool outnumber_images(int64_t containers, int64_t images) {
  return containers > images || (containers == 1 && images == 1);
}

struct ChosenContainers {
  Names names;
  Names doubts;  // of those that were left out, unless they are of another split
};

// `sizes` has the containers by their paths from `folder`. Chooses the kind that has the most bytes: img2dataset writes
// a Parquet file of captions beside each shard. If the names tell of splits, as the hub's do, it chooses those that
// suit `split`, or refuses.
ChosenContainers choose_containers(const fs::path& folder, const std::map<std::string, int64_t>& sizes, Split split);

// Those among "test", "train" and "validation" that the names tell of.
Names splits_named_in(const Names& names);

// For a warning: these files of the folder are not read.
std::string doubt_of_left_out(const Names& names);

// Its files, remote or not.
std::vector<DataFile> data_files_of(const DataPath& data);

}  // namespace core

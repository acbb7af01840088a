#include "core/data/sources/source.hpp"

namespace core {

std::unique_ptr<ImageSource> open_source(const fs::path& path) { return open_idx(FileBytes::map(path)); }

}  // namespace core

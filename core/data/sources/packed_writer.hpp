// Writing a data set as one packed file.
#pragma once

#include "core/data/rewriter.hpp"
#include "core/data/scan.hpp"

namespace core {

// Copies each image's bytes as they are, unless there is a `rewriting`, which tiles need. `left_out` is in order.
// The file is whole or absent, whenever this ends. Gives its size, or throws FileError.
int64_t write_packed(const Dataset& data, const std::vector<Scan::Bad>& left_out, const fs::path& path,
                     const OnProgress& progress, const std::optional<Rewriting>& rewriting = {});

}  // namespace core

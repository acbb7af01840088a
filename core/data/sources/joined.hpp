// Several sources as one.
#pragma once

#include "core/data/sources/source.hpp"

namespace core {

// The images of one after those of another. Classes of the same name are one class. A single source stays as it is.
std::unique_ptr<ImageSource> join_sources(std::vector<std::unique_ptr<ImageSource>> parts);

}  // namespace core

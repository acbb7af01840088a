// The settings that `data scan` proposes for images that are no ordinary photographs.
#pragma once

#include "core/data/codecs/reader.hpp"
#include "core/data/scan.hpp"

namespace core {

// The data.kind that the image's file points to, or nothing.
std::string kind_of(const ImageReader& reader);

// A config with the keys of `assignments`, by which `data` was opened, and those that it proposes. It is null if it
// proposes none. Values are taken from a few images.
Node suggest_settings(const Dataset& data, const Scan& scan, const Names& assignments);

}  // namespace core

// From the keys under `data` to the rules by which pixels are read.
#pragma once

#include "core/config/keys.hpp"
#include "core/data/image.hpp"

namespace core {

// `options` has the keys of source_keys().
PixelRules pixel_rules_of(const Options& options);

}  // namespace core

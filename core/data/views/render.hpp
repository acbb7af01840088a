// The exact half of a view: a recipe is followed, in floats whatever the image's depth.
#pragma once

#include "core/data/views/kernels.hpp"

namespace core {

// By how much an image may be shrunk while it is decoded, if `recipe` is to give a view of `size` from it.
int64_t harmless_shrink(const Recipe& recipe, int64_t size);

// `patch` must hold the recipe's crop, and its channels must be able to become `channels`. The canvas has either those,
// or one if all would be the same. It lasts until this thread's next call. Values stay from 0 to 1 unless the image is
// of floats.
Canvas render(const Patch& patch, const Recipe& recipe, int64_t size, int64_t channels);

}  // namespace core

// The exact half of a view: its parameters are applied, in floats whatever the image's depth.
#pragma once

#include "core/data/views/kernels.hpp"

namespace core {

// By how much an image may be shrunk while it is decoded, if `params` is to give a view of `size` from it.
int64_t harmless_shrink(const ViewParams& params, int64_t size);

// The same, for a decoder that may leave the crop no more pixels than the view has.
int64_t utmost_shrink(const ViewParams& params, int64_t size);

// `region` must hold the crop in `params`, and its channels must be able to become `channels`. The image has either
// those, or one if all would be the same. It lasts until this thread's next call. Values stay from 0 to 1 unless the
// image is of floats.
PlanarImage render(const ImageRegion& region, const ViewParams& params, int64_t size, int64_t channels);

}  // namespace core

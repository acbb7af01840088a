// A .npy file that is a data set's images or its labels.
#pragma once

#include "core/data/codecs/npy_array.hpp"
#include "core/data/sources/source.hpp"

namespace core {

// Refuses all but arrays of plain numbers that are whole and not empty.
NpyArray parse_npy(const FileBytes& file);

// Of a one-dimensional array of whole numbers, in which a negative one is no label.
Labels read_npy_labels(const FileBytes& file, int64_t images);

}  // namespace core

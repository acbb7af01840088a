// IDX, the format of MNIST: unsigned bytes as [images, height, width] or [images, height, width, channels], plain or
// gzipped. The labels are in the file beside it that has "labels-idx1" in its name for "images-idx3".
#pragma once

#include "core/data/dataset.hpp"

namespace core {

// `subject` starts each refusal.
std::unique_ptr<Dataset> open_idx(const fs::path& images, const std::string& subject);

}  // namespace core

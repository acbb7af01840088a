// The binary batches of CIFAR-10 or CIFAR-100.
#pragma once

#include "core/data/sources/source.hpp"

namespace core {

std::unique_ptr<ImageSource> open_cifar(const std::vector<FileBytes>& batches);

}  // namespace core

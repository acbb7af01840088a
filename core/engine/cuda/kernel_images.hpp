// The kernels' machine code, which compile_kernels.cpp puts into the engine, and its launching.
#pragma once

#include <initializer_list>

namespace core {

struct Accelerator;

struct KernelImage {
  int element;     // as ELEMENT
  int generation;  // the major compute capability, or 0 for PTX
  const char* code;
};

bool add_kernel_images(std::initializer_list<KernelImage> images);

// For the present GPU, of compute capability 8.0 or later. Sets `launch`.
void load_kernels(int generation, Accelerator& accelerator);

}  // namespace core

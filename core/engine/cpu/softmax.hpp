// The softmax and the cross entropy over tens of thousands of prototypes, each in place and while a row is in the
// cache. Matrices are row-major [rows, width]. Results do not depend on the thread count.
#pragma once

#include "core/engine/cpu/cpu.hpp"

namespace core {

struct SoftmaxKernel {
  Cpu cpu;
  int64_t rows;
  int64_t width;
  float scale;  // of the scores

  // Each row becomes softmax(scale * row + shifts).
  void softmax(float* scores, const float* shifts) const;

  // losses[row] = -sum(targets * log_softmax(scale * scores)). Each row of scores becomes the gradient of its loss
  // times its weight.
  void cross_entropy(float* scores, const float* targets, const float* weights, float* losses) const;
};

}  // namespace core

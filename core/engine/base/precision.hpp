// The type that a run computes in, and the loss scale that fp16 needs.
#pragma once

#include "core/config/keys.hpp"

namespace core {

// fp32, bf16, fp16 or int16. `auto` is `fastest`.
std::string chosen_precision(const Options& train, const std::string& fastest);

// bf16 or int16 where this CPU's instructions make one of them faster than fp32, and otherwise that.
std::string fastest_cpu_precision();

// While it lives, and `is_on`, the CPU's kernels that this thread starts multiply float32 matrices in int16. An
// operation's backward pass does as its forward pass did.
class Int16Mode {
 public:
  explicit Int16Mode(bool is_on);
  ~Int16Mode();
  Int16Mode(const Int16Mode&) = delete;
  Int16Mode& operator=(const Int16Mode&) = delete;

  static bool is_enabled();

 private:
  bool was_on_;
};

// Whether oneDNN may use this CPU's instructions for bf16. Without them, bf16 is many times slower than fp32.
bool has_fast_bf16();

// Whether the CPU has Intel's matrix instructions for bf16.
bool has_amx();

// Gradients are computed at a multiple of their size, so that small ones survive fp16. In other precisions the factor
// is 1 and the state never moves, but it is there, so that all precisions save the same tensors.
class LossScale {
 public:
  explicit LossScale(const Options& train);

  bool is_dynamic() const { return dynamic_; }
  double factor() const { return dynamic_ ? scale : 1; }
  void after_update();
  void after_overflow();

  // The state, which the host saves and restores in place.
  float scale;
  int64_t good_steps = 0;  // since the scale last changed

 private:
  bool dynamic_;
  int64_t growth_steps_;
};

}  // namespace core

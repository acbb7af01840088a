// The copy of the state that host.remember takes, and that host.rewind goes back to.
#pragma once

#include "core/hooks/runtime/runtime.hpp"

namespace core {

class Rewinder {
 public:
  explicit Rewinder(Runtime& runtime) : runtime_(runtime) {}

  // Takes the first copy, unless no hook could use it. The hooks' own copies must have been made.
  void allocate(const Instances& hooks);

  // A collective. Says whether it did; it does not if any tensor is not finite.
  bool remember();

  void rewind();

 private:
  Runtime& runtime_;
  std::vector<size_t> copies_;
};

}  // namespace core

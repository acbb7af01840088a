// How modules refer to what the registry holds.
#pragma once

#include <cstddef>
#include <string>

namespace core {

class Registry;

// Stands for a parameter. A module asks the pass for its tensor at each call, so it never knows how that is stored.
struct Weight {
  size_t id;
};

// A module's place in the registry. Its parameters, buffers and children are named after it.
struct Scope {
  Registry& registry;
  std::string name;
  size_t id;  // among the registry's modules

  // Lists a new module.
  Scope child(const std::string& leaf) const;

  // Says that this module gives an activation.
  void note_output() const;

  // Lists something that this module computes only while a hook watches it. Gives an id that passes take as a module's.
  size_t add_probe(const std::string& leaf) const;
};

}  // namespace core

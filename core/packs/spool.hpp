#pragma once

#include <memory>

#include "core/base/files.hpp"

namespace core::packs {

// A temporary file without a name, for what is too large for memory. It is gone once nobody holds it, even after a
// kill. What fails throws FileError.
class Spool {
 public:
  Spool();

  // Appends to it.
  Sink sink() const;

  const std::shared_ptr<const Descriptor>& file() const { return file_; }

 private:
  std::shared_ptr<const Descriptor> file_;
};

// Where this process, and any that it forks, can open the very same file again.
fs::path path_of_open(const Descriptor& file);

}  // namespace core::packs

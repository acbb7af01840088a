#pragma once

#include <memory>

#include "core/base/files.hpp"

namespace core::packs {

// A file in memory with these bytes, which no process can change any more. `name` shows in /proc/PID/maps.
std::shared_ptr<const Descriptor> seal(const std::string& name, std::string_view bytes);

}  // namespace core::packs

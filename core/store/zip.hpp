// Zip archives. libarchive's reader of them brings many libraries, so it is in a module that is loaded when needed.
#pragma once

#include <deque>
#include <map>

#include "core/base/files.hpp"

namespace core {

struct ZipContent {
  std::map<std::string, std::string_view> members;  // in the archive's own bytes, unless they are compressed
  std::deque<std::string> inflated;
};

using ZipMembers = std::vector<std::pair<std::string, std::string_view>>;

// The module's one symbol, sslrun_zip. Both throw std::runtime_error.
struct ZipModule {
  void (*read)(std::string_view bytes, ZipContent& content);
  void (*write)(const ZipMembers& members, const Sink& sink);  // without compression
};

}  // namespace core

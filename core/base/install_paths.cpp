#include "core/base/install_paths.hpp"

#include <cstdlib>

#include "core/base/files.hpp"

namespace core {
namespace {

fs::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

fs::path install_root() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

fs::path cache_folder() {
  if (fs::path chosen = variable("SSLRUN_CACHE"); !chosen.empty()) return chosen;
  const fs::path caches = variable("XDG_CACHE_HOME");
  return (caches.empty() ? variable("HOME") / ".cache" : caches) / "ssl-run";
}

}  // namespace core

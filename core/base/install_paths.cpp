#include "core/base/install_paths.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "core/base/files.hpp"

namespace core {
namespace {

fs::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

fs::path install_root() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&variable), &own);
  const fs::path file = own.dli_fname != nullptr ? own.dli_fname : "";
  // The libraries of lib/sslrun may have been loaded by another program, such as Python.
  if (file.extension() == ".so") return file.parent_path().parent_path().parent_path();
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path();
}

// In a wheel, the whole tree lies inside the package.
fs::path python_package_folder() {
  const fs::path beside = install_root() / "lib/python";
  return fs::exists(beside) ? beside : install_root().parent_path().parent_path();
}

fs::path cache_folder() {
  if (fs::path chosen = variable("SSLRUN_CACHE"); !chosen.empty()) return chosen;
  const fs::path caches = variable("XDG_CACHE_HOME");
  return (caches.empty() ? variable("HOME") / ".cache" : caches) / "ssl-run";
}

}  // namespace core

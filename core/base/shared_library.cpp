#include "core/base/shared_library.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace core {

// The handle is never closed, since that would pull the code from under a hook's threads and thread-local destructors.
void* load_symbol(const fs::path& library, const char* symbol) {
  const std::string path = fs::absolute(library);
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    std::string why = dlerror();
    if (why.starts_with(path + ": ")) why.erase(0, path.size() + 2);
    throw std::runtime_error(why);
  }
  void* const address = dlsym(handle, symbol);
  if (address == nullptr) throw std::runtime_error(std::string("it does not export ") + symbol);
  return address;
}

}  // namespace core

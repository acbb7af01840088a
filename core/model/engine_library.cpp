#include "core/model/engine_library.hpp"

#include <fmt/format.h>

#include "core/base/install_paths.hpp"
#include "core/base/python.hpp"
#include "core/base/shared_library.hpp"

namespace core {
namespace {

const void* engine_symbol(const char* name) {
  const fs::path library = install_root() / "lib/sslrun/engine.so";
  // One process holds one LibTorch, and Python must load it, so that its own autograd engine is the one that runs.
  if (runs_in_python()) ask_python({{"do", "import_torch"}, {"version", libtorch_version()}});
  try {
    return load_symbol(library, name);
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("the engine {} cannot be loaded: {}", shown(library), error.what()),
                          fmt::format("put the lib folder of LibTorch {} on LD_LIBRARY_PATH, or install ssl-run again",
                                      libtorch_version())});
  }
}

}  // namespace

MakeEngine load_engine() { return *static_cast<const MakeEngine*>(engine_symbol("sslrun_make_engine")); }
MakeEncoder load_encoder() { return *static_cast<const MakeEncoder*>(engine_symbol("sslrun_make_encoder")); }
const Network& load_network() { return *static_cast<const Network*>(engine_symbol("sslrun_network")); }

std::string libtorch_version() { return SSLRUN_LIBTORCH_VERSION; }

}  // namespace core

// engine.so, the only part of the product that links LibTorch. The host opens it only when there is something to
// compute.
#pragma once

#include "core/model/engine.hpp"
#include "core/ranks/network.hpp"

namespace core {

// Each of these loads LibTorch, for good, and refuses if that fails.
MakeEngine load_engine();
MakeEncoder load_encoder();
const Network& load_network();

// The LibTorch that the engine is built against, as MAJOR.MINOR.
std::string libtorch_version();

}  // namespace core

// Python builds a model of timm, and runs it as it does a user's own.
#include "core/config/settings.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

Trunk make_python(const Component& trunk, const Scope& scope, const TrunkInput& input);

Trunk make_timm(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  return make_python(trunk, scope, input);
}

}  // namespace core

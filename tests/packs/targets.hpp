// What must hold for any bytes at all as a part of a pack. The sound inputs are the pack and key in v1/.
#pragma once

#include <string_view>

namespace fuzz {

// As a signature, a public key and a secret key.
bool signature(std::string_view bytes);

// The first byte says what the rest is: `a` an archive, `i` an index, `p` a policy, `t` trust.yaml, or a reference.
bool pack(std::string_view bytes);

}  // namespace fuzz

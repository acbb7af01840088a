#include "core/base/digest.hpp"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>

namespace core {

std::string digest_of(const std::vector<std::string_view>& parts) {
  return digest_of_stream([&](const auto& take) {
    for (const std::string_view part : parts) take(part);
  });
}

std::string digest_of_stream(const std::function<void(const std::function<void(std::string_view)>&)>& give) {
  crypto_hash_sha256_state state;
  crypto_hash_sha256_init(&state);
  give([&](std::string_view part) {
    crypto_hash_sha256_update(&state, reinterpret_cast<const unsigned char*>(part.data()), part.size());
  });
  unsigned char digest[crypto_hash_sha256_BYTES];
  crypto_hash_sha256_final(&state, digest);
  char hex[(2 * sizeof digest) + 1];
  return std::string("sha256:") + sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
}

}  // namespace core

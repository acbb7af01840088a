// Keys and signatures in minisign's formats, made and checked by libsodium. docs/internals/pack-format.md has the
// bytes. The readers refuse text that is not theirs; `subject` starts the message.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "core/base/problems.hpp"

namespace core::packs {

constexpr size_t kMaxKeyFileBytes = 16 << 10;  // of a signature's file too

// Its owner chooses it freely, so it finds a key and proves nothing.
using KeyId = std::array<uint8_t, 8>;

// 16 hexadecimal digits, as minisign shows it.
std::string spelt(const KeyId& id);
std::optional<KeyId> parse_key_id(std::string_view text);

struct PublicKey {
  KeyId id;
  std::array<uint8_t, 32> point;

  std::string line() const;  // in base64
  std::string file_text() const;
};

std::optional<PublicKey> parse_key_line(std::string_view line);

// The file, or only its second line.
PublicKey parse_public_key(std::string_view text, const std::string& subject);

struct DetachedSignature {
  KeyId key;
  std::array<uint8_t, 64> of_message;
  std::string comment;
  std::array<uint8_t, 64> of_comment;

  // Whether both signatures are this key's.
  bool holds(std::string_view message, const PublicKey& signer) const;

  std::string file_text() const;
};

// Only the prehashed kind.
DetachedSignature parse_signature(std::string_view text, const std::string& subject);

// The work that one guess at a password takes. The defaults are minisign's.
struct KdfCost {
  uint64_t operations = uint64_t{1} << 25;
  uint64_t bytes = uint64_t{1} << 30;
};

class SecretKey {
 public:
  static SecretKey generate();

  // Asks for the password only if the key has one.
  static SecretKey parse(std::string_view text, const std::string& subject,
                         const std::function<std::string()>& password);

  ~SecretKey();

  // With an empty password the key is not encrypted.
  std::string file_text(const std::string& password, KdfCost cost = {}) const;

  PublicKey public_key() const;
  DetachedSignature sign(std::string_view message, const std::string& comment) const;

 private:
  SecretKey() = default;

  KeyId id_{};
  std::array<uint8_t, 64> pair_{};  // the seed, and the public point
};

}  // namespace core::packs

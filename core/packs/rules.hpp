// One trust.yaml or policy.yaml. docs/reference/packs.md has their keys.
#pragma once

#include "core/hooks/link/required_hook.hpp"
#include "core/packs/minisign.hpp"

namespace core::packs {

struct Signer {
  std::string name;  // given by whoever trusts the key
  PublicKey key;
  Names packs{};  // the only ones that it may sign; empty for any

  std::string described() const;  // "platform (key 992DEB0138FD3FDB)"
};

struct Revocation {
  std::string what;  // a public key, a key's ID, or NAME@VERSION
  std::string reason;

  // A key is the same under any ID.
  bool covers(const PublicKey& key) const;

  // With a key's ID in the place of the key.
  std::string described() const;
};

struct Rules {
  fs::path file;
  std::vector<Signer> signers{};
  std::vector<Revocation> revoked{};

  // The rest is a policy's.
  bool has_all_signers = false;
  bool require_signed = false;
  std::vector<RequiredHook> required{};
};

// These refuse a file with any fault, since what is passed over could have been meant to forbid something.
Rules parse_trust(const std::string& text, const fs::path& file);
Rules parse_policy(const std::string& text, const fs::path& file);

// As trust.yaml.
std::string to_text(const Rules& rules);

}  // namespace core::packs

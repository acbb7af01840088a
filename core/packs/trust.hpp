// Whose signature counts, and for what. Every file of rules has a veto, so none can loosen another.
#pragma once

#include "core/packs/index.hpp"
#include "core/packs/rules.hpp"

namespace core::packs {

// Nothing is known against the pack, and nobody who is trusted has signed it.
struct UntrustedPack : Refusal {
  using Refusal::Refusal;
};

class Trust {
 public:
  explicit Trust(std::vector<Rules> all) : all_(std::move(all)) {}

  // From all homes. Refuses a file that is there and cannot be read.
  static Trust load();

  const std::vector<Rules>& rules() const { return all_; }

  // The known key that made both signatures over `message`. Throws UntrustedPack if there is no key of that ID.
  Signer identify(std::string_view message, const DetachedSignature& signature, const std::string& subject) const;

  // Why nothing that this key signs may run: it is revoked, or a policy does not name it.
  Problems objections(const Signer& signer, const std::string& subject) const;

  // Those, and why it may not sign this pack: the version is revoked, or the name is not the key's to use.
  Problems objections(const Signer& signer, const Index& index, const std::string& subject) const;

  // Whether some file names that pack among this key's.
  bool is_owner(const PublicKey& key, const std::string& pack) const;

 private:
  std::vector<Rules> all_;
};

// Changes the user's trust.yaml, one process at a time. Nothing is written if `edit` throws.
void edit_trust(const std::function<void(Rules&)>& edit);

}  // namespace core::packs

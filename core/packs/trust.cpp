#include "core/packs/trust.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <span>

#include "core/config/yaml.hpp"
#include "core/packs/homes.hpp"

namespace core::packs {
namespace {

// A file that cannot be looked at, or a broken link, counts as there: reading it then fails, and stops the run.
bool may_exist(const fs::path& file) {
  std::error_code error;
  return fs::symlink_status(file, error).type() != fs::file_type::not_found;
}

std::string read_rules(const fs::path& file) {
  try {
    return read_file(file, kMaxConfigBytes);
  } catch (const FileError& error) {
    throw Refusal(Problem{error.what(), "have its owner make it readable; no hook is loaded until it is"});
  }
}

bool signs(const Signer& signer, const std::string& pack) { return std::ranges::count(signer.packs, pack) > 0; }

std::vector<Signer> entries_for(const Rules& rules, const PublicKey& key) {
  std::vector<Signer> entries = rules.signers;
  std::erase_if(entries, [&](const Signer& each) { return each.key.point != key.point; });
  return entries;
}

// Whoever holds a public key can give it another ID, so one that is revoked by ID is also known by its bytes.
bool is_revoked(const Revocation& revocation, const PublicKey& key, std::span<const Rules> all) {
  const auto is_covered = [&](const Signer& each) { return revocation.covers(each.key); };
  return revocation.covers(key) || std::ranges::any_of(all, [&](const Rules& rules) {
           return std::ranges::any_of(entries_for(rules, key), is_covered);
         });
}

Problem outside_policy(const Rules& policy, const std::string& subject, const std::string& signer) {
  Names allowed;
  for (const Signer& each : policy.signers) allowed.push_back(each.described());
  return {fmt::format("{}: the policy {} does not allow {} as a signer", subject, policy.file.string(), signer),
          "have the pack signed by one of those, or ask the policy's owner to add the key",
          {"allowed: " + listed(allowed)}};
}

Names revocation_notes(const Revocation& revocation, const Rules& rules) {
  return {"reason: " + revocation.reason, "revoked in: " + rules.file.string()};
}

// A key with a list of packs signs no others, and a pack that is on some key's list is signed by no other key.
std::optional<Problem> misuse_of_name(const Rules& rules, const Signer& signer, const std::string& pack,
                                      const std::string& subject) {
  Names owners;
  Names its_packs;
  bool signs_any = false;
  for (const Signer& each : entries_for(rules, signer.key)) {
    if (signs(each, pack)) return std::nullopt;
    signs_any |= each.packs.empty();
    its_packs.insert(its_packs.end(), each.packs.begin(), each.packs.end());
  }
  for (const Signer& each : rules.signers) {
    if (signs(each, pack)) owners.push_back(each.described());
  }
  if (owners.empty() && (signs_any || its_packs.empty())) return std::nullopt;
  return Problem{
      fmt::format("{}: it is named {} and signed by {}, {}", subject, pack, signer.described(),
                  owners.empty() ? "who is trusted only for " + listed(its_packs)
                                 : "and that name belongs to " + listed(owners)),
      fmt::format("get the pack from its own publisher; if this is one, have {} added to the key's packs in {}", pack,
                  rules.file.string())};
}

// The values under the node that name a hook or a file of that pack.
void add_references(const Node& node, const std::string& pack, Names& references) {
  if (node.text.starts_with(pack + "/") || node.text.starts_with(pack + "@")) references.push_back(node.text);
  for (const Node& child : node.children) add_references(child, pack, references);
}

// Otherwise a user could meet the demand with a pack of that name under a key of their own. Only keys in or before
// the policy's folder count, and where there are none, only a pinned digest says which pack is meant.
std::optional<Problem> false_substitute(std::span<const Rules> all, size_t policy, const Signer& signer,
                                        const Index& index, const std::string& subject) {
  const std::string& pack = index.name;
  Names references;
  for (const RequiredHook& hook : all[policy].required)
    add_references(index.files.empty() ? hook.entry["use"] : hook.entry, pack, references);
  if (references.empty()) return std::nullopt;
  Rules known{all[policy].file};
  for (size_t i = 0; i < all.size(); ++i) {
    if (i <= policy || all[i].file.parent_path() == known.file.parent_path())
      std::ranges::copy(all[i].signers, std::back_inserter(known.signers));
  }
  if (!entries_for(known, signer.key).empty()) return std::nullopt;
  if (!known.signers.empty()) return outside_policy(known, subject, signer.described());
  const auto pins_it = [](const std::string& text) { return text.find("@sha256:") != std::string::npos; };
  if (std::ranges::any_of(references, pins_it)) return std::nullopt;
  return Problem{fmt::format("{}: the policy {} requires it, and names neither a signer nor a digest, so any pack of "
                             "that name would do",
                             subject, known.file.string()),
                 fmt::format("have the policy's owner list its key under signers, there or in the trust.yaml beside "
                             "it, or write {}@sha256:HEX/HOOK",
                             pack)};
}

}  // namespace

Trust Trust::load() {
  std::vector<Rules> all;
  Problems problems;
  for (const fs::path& home : all_homes()) {
    for (const auto& [name, parse] : {std::pair{"policy.yaml", &parse_policy}, {"trust.yaml", &parse_trust}}) {
      const fs::path file = home / name;
      const fs::path misnamed = fs::path(file).replace_extension(".yml");
      if (may_exist(file)) {
        collect(problems, [&, read = parse] { all.push_back(read(read_rules(file), file)); });
      } else if (may_exist(misnamed)) {
        problems.push_back(
            {fmt::format("{} would never be read", misnamed.string()), fmt::format("rename it to {}", name)});
      }
    }
  }
  refuse_if_any(problems);
  return Trust(std::move(all));
}

Signer Trust::identify(std::string_view message, const DetachedSignature& signature, const std::string& subject) const {
  const Signer* claimed = nullptr;
  for (const Rules& rules : all_) {
    for (const Signer& signer : rules.signers) {
      if (signer.key.id != signature.key) continue;
      if (signature.holds(message, signer.key)) return signer;
      claimed = &signer;
    }
  }
  if (claimed != nullptr) {
    throw Refusal(
        Problem{fmt::format("{}: the signature is not that of {} over this pack.yaml; one of the two files has "
                            "been changed or swapped",
                            subject, claimed->described()),
                "get the pack again from its publisher, and install that"});
  }
  const std::string key = "key " + spelt(signature.key);
  for (const Rules& rules : all_) {
    for (const Revocation& revocation : rules.revoked) {
      if (revocation.described() != key) continue;
      throw Refusal(Problem{fmt::format("{}: {} is revoked", subject, key), "get a pack that another key has signed",
                            revocation_notes(revocation, rules)});
    }
  }
  if (const auto policy = std::ranges::find_if(all_, &Rules::has_all_signers); policy != all_.end())
    throw UntrustedPack(outside_policy(*policy, subject, key));
  throw UntrustedPack(
      Problem{fmt::format("{}: it is signed by {}, which you do not trust", subject, key),
              "get that public key from the publisher, not from beside the pack, and run: ssl-run trust add "
              "KEY.pub"});
}

Problems Trust::objections(const Signer& signer, const std::string& subject) const {
  Problems problems;
  for (const Rules& rules : all_) {
    for (const Revocation& revocation : rules.revoked) {
      if (!is_revoked(revocation, signer.key, all_)) continue;
      problems.push_back({fmt::format("{}: {} is revoked", subject, signer.described()),
                          "get a pack that another key has signed", revocation_notes(revocation, rules)});
    }
    if (rules.has_all_signers && entries_for(rules, signer.key).empty())
      problems.push_back(outside_policy(rules, subject, signer.described()));
  }
  return problems;
}

Problems Trust::objections(const Signer& signer, const Index& index, const std::string& subject) const {
  Problems problems = objections(signer, subject);
  for (size_t i = 0; i < all_.size(); ++i) {
    const Rules& rules = all_[i];
    for (const Revocation& revocation : rules.revoked) {
      if (revocation.what != index.label()) continue;
      problems.push_back(
          {fmt::format("{}: version {} is revoked", subject, index.version),
           fmt::format("install another, and name it as {}@VERSION; add --resume auto to go on with a run", index.name),
           revocation_notes(revocation, rules)});
    }
    if (const auto misuse = misuse_of_name(rules, signer, index.name, subject)) problems.push_back(*misuse);
    if (rules.has_all_signers) continue;
    if (const auto substitute = false_substitute(all_, i, signer, index, subject)) problems.push_back(*substitute);
  }
  return problems;
}

bool Trust::is_owner(const PublicKey& key, const std::string& pack) const {
  return std::ranges::any_of(all_, [&](const Rules& rules) {
    return std::ranges::any_of(entries_for(rules, key), [&](const Signer& each) { return signs(each, pack); });
  });
}

void edit_trust(const std::function<void(Rules&)>& edit) {
  const fs::path file = user_home() / "trust.yaml";
  make_folder(file.parent_path());
  const Descriptor lock(file.parent_path() / ".lock", O_RDWR | O_CREAT);
  flock(lock.number(), LOCK_EX);  // where a file system has no locks, the last writer wins
  Rules rules = parse_trust(may_exist(file) ? read_rules(file) : "", file);
  const std::string before = to_text(rules);
  edit(rules);
  const std::string after = to_text(rules);
  if (after.size() > kMaxConfigBytes) {
    throw Refusal(Problem{fmt::format("{} would be past the limit of {} bytes", file.string(), kMaxConfigBytes),
                          "give a shorter reason, or remove what is no longer needed"});
  }
  parse_trust(after, file);  // a file that cannot be read back would stop every run
  if (after != before) write_file(file, {after});
}

}  // namespace core::packs

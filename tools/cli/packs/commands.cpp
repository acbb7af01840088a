#include "tools/cli/packs/commands.hpp"

#include <fmt/format.h>

#include "core/base/byte_sizes.hpp"

namespace cli {

using core::Json;

Commands pack_commands() {
  constexpr Flag kPasswordFile{"password-file", "FILE",
                               "take the password from its first line, or set SSLRUN_KEY_PASSWORD"};
  return {{"pack build",
           pack_build,
           "--name NAME --version VERSION --to DIR [HOOK...]",
           "vet hooks, configs and data files together, and make a pack of them",
           {{"name", "NAME", "the pack's name"},
            {"version", "VERSION", "the pack's version, such as 1.2.0"},
            {"to", "DIR", "the folder that becomes the pack"},
            {"config", "PATH", "a config that runs can extend, or a folder of them; NAME=PATH renames it", true},
            {"file", "PATH", "a data file that paths can name, or a folder of them; NAME=PATH renames it", true},
            {"set", "KEY=VALUE", "a default that the pack carries, as in plugins.audit.every=10", true},
            {"vet-with", "KEY=VALUE", "a setting for the vetting only", true},
            {"plugins", "A,B", "hooks that these need, and that stay out of the pack", true},
            {"without", "A,B", "default hooks to vet without", true},
            {"overwrite", nullptr, "replace a pack that is in DIR"}},
           nullptr,
           core::packs::kMaxHooksInPack},
          {"pack keygen",
           pack_keygen,
           "NAME",
           "make the secret key NAME.key and the public key NAME.pub",
           {kPasswordFile, {"no-password", nullptr, "leave the secret key unencrypted"}},
           "a name for the key's files"},
          {"pack sign",
           pack_sign,
           "DIR --key NAME.key",
           "sign a pack",
           {{"key", "FILE", "the secret key, ssl-run's or minisign's"}, kPasswordFile},
           "a pack's folder"},
          {"pack verify",
           pack_verify,
           "[PACK]",
           "check a pack as a run would, or all installed ones",
           {kJsonFlag},
           nullptr},
          {"pack install",
           pack_install,
           "DIR|TAR|URL",
           "verify a pack from a folder, a tar, https or git, and install it",
           {{"expect", "PACK", "refuse any other than NAME[@VERSION][@sha256:HEX]"}},
           "a folder, a tar or a URL"},
          {"pack list", pack_list, "[--json]", "the installed packs, and who signed them", {kJsonFlag}, nullptr, 0},
          {"pack remove", pack_remove, "NAME[@VERSION]", "remove an installed pack", {}, "a pack's name"},
          {"trust add",
           trust_add,
           "KEY.pub",
           "trust the packs that a key signs",
           {{"name", "NAME", "what to call the signer (default: the file's name)"},
            {"for", "A,B", "only for these packs, which no other key may then sign", true}},
           "a public key's file"},
          {"trust list", trust_list, "[--json]", "the trusted keys, revocations and policies", {kJsonFlag}, nullptr, 0},
          {"trust remove",
           trust_remove,
           "KEY",
           "forget a key, given by its name, ID or file",
           {},
           "a key's name, ID or file"},
          {"trust revoke",
           trust_revoke,
           "KEY|NAME@VERSION --reason TEXT",
           "refuse a key, or one version of a pack, from now on",
           {{"reason", "TEXT", "what those who meet the refusal are told"}, {"undo", nullptr, "lift your revocation"}},
           "a key, or a pack's NAME@VERSION"}};
}

Json describe_pack(const core::packs::Pack& pack) {
  const core::packs::Index& index = pack.index;
  Json signer;
  if (pack.signer)
    signer = {
        {"name", pack.signer->name}, {"id", core::packs::spelt(pack.signer->key.id)}, {"key", pack.signer->key.line()}};
  Json configs = Json::array();
  Json files = Json::array();
  for (const core::packs::DataEntry& entry : index.files)
    (entry.is_config ? configs : files)
        .push_back({{"name", entry.name}, {"size", entry.size}, {"digest", entry.digest}});
  return {{"name", index.name},
          {"version", index.version},
          {"path", pack.place.string()},
          {"digest", pack.digest},
          {"signer", signer},
          {"platform", index.platform},
          {"abi", index.abi},
          {"glibc", index.glibc.empty() ? Json() : Json(index.glibc)},
          {"vetted_by", index.vetted_by},
          {"hooks", core::names_of(index.hooks, &core::packs::IndexEntry::name)},
          {"configs", configs},
          {"files", files}};
}

void print_pack(const core::packs::Pack& pack) {
  const core::packs::Index& index = pack.index;
  print(fmt::format("pack {}, {}", index.label(),
                    pack.signer ? "signed by " + pack.signer->described() : "with no trusted signature"));
  print(fmt::format("  {:<10}{}", "digest", pack.digest));
  if (!index.hooks.empty()) {
    print(fmt::format("  {:<10}{}, hook ABI {}{}", "needs", index.platform, index.abi,
                      index.glibc.empty() ? "" : ", glibc " + index.glibc));
    print(
        fmt::format("  {:<10}{}", "hooks", core::listed(core::names_of(index.hooks, &core::packs::IndexEntry::name))));
  }
  for (const core::packs::DataEntry& entry : index.files)
    print(fmt::format("  {:<10}{}, {}", entry.is_config ? "config" : "file", entry.name, core::in_bytes(entry.size)));
}

std::string read_key_file(const std::string& path) {
  try {
    return core::read_file(core::resolve_path(path, {}), core::packs::kMaxKeyFileBytes);
  } catch (const core::FileError& error) {
    throw core::Refusal(core::Problem{error.what(), "correct the path; ssl-run pack keygen makes keys"});
  }
}

}  // namespace cli

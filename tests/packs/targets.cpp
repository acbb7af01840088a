#include "tests/packs/targets.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/packs/pack.hpp"
#include "tests/fuzz/checks.hpp"

namespace fuzz {
namespace {

namespace packs = core::packs;

const struct Sound {
  static std::string read(const std::string& name) {
    return core::read_file(SSLRUN_SOURCE_DIR "/tests/packs/v1/" + name, SIZE_MAX);
  }

  std::string index = read("frozen/pack.yaml");
  std::string library = read("frozen/loss_limit.so");
  packs::DetachedSignature signature = packs::parse_signature(read("frozen/pack.yaml.minisig"), "");
  packs::PublicKey key = packs::parse_public_key(read("frozen.pub"), "");
  packs::Trust trust{{{"trust.yaml", {{"frozen", key}}}}};
} sound;

// A search would hardly ever get a changed header past its checksum.
std::string with_checksums(std::string tar) {
  for (size_t at = 0; at + 512 <= tar.size(); at += 512) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    const auto* header = reinterpret_cast<const uint8_t*>(tar.data() + at);
    tar.replace(at + 148, 7, fmt::format("{:06o}{}", std::accumulate(header, header + 512, 0), '\0'));
  }
  return tar;
}

void read_archive(const std::string& bytes) {
  packs::Files files;
  try {
    files = packs::untar(with_checksums(bytes), [](const std::string&) { return [](std::string_view) {}; });
  } catch (const std::runtime_error& error) {
    throw core::Refusal(core::Problem{error.what(), "get another"});
  }
  for (const auto& [path, content] : files)
    require(!path.starts_with('/') && ("/" + path + "/").find("/../") == std::string::npos, "a path leads outside");
  packs::RawPack raw{"pack", {}, packs::from_top_of_pack(std::move(files))};
  is_accepted([&](core::Problems&) { packs::hooks_of(packs::check_files(raw)); });
  const packs::Pack pack = packs::verify(std::move(raw), sound.trust);
  require(pack.files.size() == 3 && pack.files.at("pack.yaml") == sound.index &&
              pack.files.at("loss_limit.so") == sound.library,
          "a pack that was never signed is verified");
}

void read_index(const std::string& text) {
  const packs::Index index = packs::parse_index(text, "pack.yaml");
  core::Names names = {index.label()};
  for (const packs::IndexEntry& entry : index.hooks) names.push_back(entry.file());
  for (const std::string& name : names)
    require(name.find('/') == std::string::npos && !name.starts_with('.'), "a name leads outside the store");
  for (const packs::DataEntry& entry : index.files)
    require(!entry.name.starts_with('/') && ("/" + entry.name).find("/.") == std::string::npos, "a file leads outside");
  const packs::Index again = packs::parse_index(packs::to_text(index), "pack.yaml");
  require(again.label() == index.label() && again.hooks.size() == index.hooks.size() &&
              again.files.size() == index.files.size(),
          "an index does not read back");
}

void read_rules(const packs::Rules& rules) {
  packs::Trust({rules}).objections({"frozen", sound.key}, packs::parse_index(sound.index, ""), "pack");
  const std::string text = packs::to_text(rules);
  require(is_accepted([&](core::Problems&) {
            require(packs::to_text(packs::parse_trust(text, "trust.yaml")) == text,
                    "rules change as they are read back");
          }),
          "rules do not read back:\n" + text);
}

void read_reference(const std::string& text) {
  const packs::Reference reference = packs::parse_reference(text, {});
  if (!reference.path.empty()) return;
  require(reference.spelt() == text, "a reference does not read back");
  require(!packs::is_older(reference.version, reference.version), "a version is older than itself");
}

}  // namespace

bool signature(std::string_view bytes) {
  const bool is_signature = is_accepted([&](core::Problems&) {
    const packs::DetachedSignature read = packs::parse_signature(bytes, "file");
    require(packs::parse_signature(read.file_text(), "file").file_text() == read.file_text(),
            "a signature does not read back");
    const bool is_sound = read.of_message == sound.signature.of_message && read.comment == sound.signature.comment &&
                          read.of_comment == sound.signature.of_comment;
    require(read.holds(sound.index, sound.key) == is_sound, "a signature is misjudged");
  });
  const bool is_public = is_accepted([&](core::Problems&) {
    const packs::PublicKey key = packs::parse_public_key(bytes, "file");
    require(packs::parse_public_key(key.file_text(), "file").line() == key.line(), "a key does not read back");
    require(sound.signature.holds(sound.index, key) == (key.point == sound.key.point), "a key is misjudged");
  });
  const bool is_secret = is_accepted([&](core::Problems&) {
    // Trying a password takes seconds, all of them inside libsodium.
    const auto key = packs::SecretKey::parse(
        bytes, "file", []() -> std::string { throw core::Refusal(core::Problem{"locked", "unlock it"}); });
    require(key.sign("text", "comment").holds("text", key.public_key()), "a key makes bad signatures");
  });
  return is_signature || is_public || is_secret;
}

bool pack(std::string_view bytes) {
  const std::string rest(bytes.substr(std::min<size_t>(1, bytes.size())));
  return is_accepted([&](core::Problems&) {
    switch (bytes.empty() ? 0 : bytes[0]) {
      case 'a': return read_archive(rest);
      case 'i': return read_index(rest);
      case 'p': return read_rules(packs::parse_policy(rest, "policy.yaml"));
      case 't': return read_rules(packs::parse_trust(rest, "trust.yaml"));
      default: return read_reference(rest);
    }
  });
}

}  // namespace fuzz

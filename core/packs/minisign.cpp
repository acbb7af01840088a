#include "core/packs/minisign.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/base/text.hpp"

namespace core::packs {
namespace {

template <size_t Size>
using Bytes = std::array<uint8_t, Size>;
using Tag = std::array<char, 2>;

static_assert(std::endian::native == std::endian::little, "the formats' numbers are copied as they lie");

constexpr std::string_view kUntrusted = "untrusted comment: ";
constexpr std::string_view kTrusted = "trusted comment: ";
constexpr Tag kEd25519 = {'E', 'd'};
constexpr Tag kPrehashed = {'E', 'D'};
constexpr Tag kScrypt = {'S', 'c'};
constexpr Tag kNoPassword = {0, 0};
constexpr Tag kBlake2b = {'B', '2'};

// What each file holds in base64. All members are bytes, so there is no padding.
struct PublicBlock {
  Tag algorithm;
  PublicKey key;
};

struct SignatureBlock {
  Tag algorithm;
  KeyId key;
  Bytes<crypto_sign_BYTES> signature;
};

struct SecretBlock {
  Tag algorithm;
  Tag derivation;
  Tag checksum_kind;
  Bytes<crypto_pwhash_scryptsalsa208sha256_SALTBYTES> salt;
  Bytes<8> operations;
  Bytes<8> memory;
  struct Hidden {
    KeyId id;
    Bytes<crypto_sign_SECRETKEYBYTES> pair;
    Bytes<crypto_generichash_BYTES> checksum;
  } hidden;
};

static_assert(sizeof(PublicBlock) == 42 && sizeof(SignatureBlock) == 74 && sizeof(SecretBlock) == 158);

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
}

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

template <class Block>
std::string raw(const Block& block) {
  return {reinterpret_cast<const char*>(&block), sizeof block};
}

template <class Block>
std::string encode(const Block& block) {
  char text[sodium_base64_ENCODED_LEN(sizeof block, sodium_base64_VARIANT_ORIGINAL)];
  return sodium_bin2base64(text, sizeof text, reinterpret_cast<const uint8_t*>(&block), sizeof block,
                           sodium_base64_VARIANT_ORIGINAL);
}

template <class Block>
bool decode(std::string_view line, Block& block) {
  size_t size = 0;
  return !line.empty() && line.find('\0') == std::string_view::npos &&
         sodium_base642bin(reinterpret_cast<uint8_t*>(&block), sizeof block, line.data(), line.size(), " \t", &size,
                           nullptr, sodium_base64_VARIANT_ORIGINAL) == 0 &&
         size == sizeof block;
}

// Without what mail and editors add: a byte order mark, CRs and empty lines.
std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.find_first_not_of(" \t") != std::string_view::npos) lines.push_back(line);
  }
  return lines;
}

template <class Block>
bool decode_key(std::string_view text, Block& block) {
  const std::vector<std::string_view> lines = lines_of(text);
  const bool has_shape = lines.size() == 1 || (lines.size() == 2 && lines[0].find(kUntrusted) != std::string::npos);
  return has_shape && decode(lines.back(), block) && block.algorithm == kEd25519;
}

template <size_t Size>
Bytes<Size> blake2b(std::string_view message) {
  start_sodium();
  Bytes<Size> hash;
  crypto_generichash(hash.data(), hash.size(), bytes_of(message), message.size(), nullptr, 0);
  return hash;
}

Bytes<crypto_generichash_BYTES> checksum_of(const SecretBlock& block) {
  return blake2b<crypto_generichash_BYTES>(raw(block.algorithm) + raw(block.hidden.id) + raw(block.hidden.pair));
}

// Encrypts, or decrypts.
void mask(SecretBlock& block, const std::string& password) {
  start_sodium();
  Bytes<sizeof block.hidden> stream;
  const auto memory = std::bit_cast<uint64_t>(block.memory);
  if (crypto_pwhash_scryptsalsa208sha256(stream.data(), stream.size(), password.data(), password.size(),
                                         block.salt.data(), std::bit_cast<uint64_t>(block.operations), memory) != 0) {
    throw Refusal(Problem{fmt::format("the key's password needs {} MiB of memory, which cannot be had", memory >> 20),
                          "use a machine or a job with more memory"});
  }
  auto* hidden = reinterpret_cast<uint8_t*>(&block.hidden);
  for (size_t i = 0; i < stream.size(); ++i) hidden[i] ^= stream.at(i);
  sodium_memzero(stream.data(), stream.size());
}

// A key without a password has no checksum, and signing with halves that do not belong together gives the key away.
bool is_a_pair(const Bytes<crypto_sign_SECRETKEYBYTES>& pair) {
  Bytes<crypto_sign_PUBLICKEYBYTES> point;
  Bytes<crypto_sign_SECRETKEYBYTES> derived;
  crypto_sign_seed_keypair(point.data(), derived.data(), pair.data());
  return sodium_memcmp(derived.data(), pair.data(), pair.size()) == 0;
}

}  // namespace

std::string spelt(const KeyId& id) { return fmt::format("{:016X}", std::bit_cast<uint64_t>(id)); }

std::optional<KeyId> parse_key_id(std::string_view text) {
  // Older versions of minisign leave out leading zeros.
  if (text.size() < 12 || text.size() > 16) return std::nullopt;
  uint64_t number = 0;
  const std::string digits(text);
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, number, 16).ptr != end) return std::nullopt;
  return std::bit_cast<KeyId>(number);
}

std::string PublicKey::line() const { return encode(PublicBlock{kEd25519, *this}); }

std::string PublicKey::file_text() const {
  return fmt::format("{}minisign public key {}\n{}\n", kUntrusted, spelt(id), line());
}

std::optional<PublicKey> parse_key_line(std::string_view line) {
  PublicBlock block{};
  return decode_key(line, block) ? std::optional(block.key) : std::nullopt;
}

PublicKey parse_public_key(std::string_view text, const std::string& subject) {
  if (const std::optional<PublicKey> key = parse_key_line(text)) return *key;
  if (SecretBlock secret{}; decode_key(text, secret)) {
    throw Refusal(Problem{subject + " is a secret key, expected a public one",
                          "name the .pub file, and keep this one to yourself"});
  }
  throw Refusal(
      Problem{subject + " is not a minisign public key", "name the .pub file that ssl-run pack keygen wrote"});
}

bool DetachedSignature::holds(std::string_view message, const PublicKey& signer) const {
  const auto hash = blake2b<crypto_generichash_BYTES_MAX>(message);
  const std::string commented = raw(of_message) + comment;
  return crypto_sign_verify_detached(of_message.data(), hash.data(), hash.size(), signer.point.data()) == 0 &&
         crypto_sign_verify_detached(of_comment.data(), bytes_of(commented), commented.size(), signer.point.data()) ==
             0;
}

std::string DetachedSignature::file_text() const {
  return fmt::format("{}signature from an ssl-run secret key\n{}\n{}{}\n{}\n", kUntrusted,
                     encode(SignatureBlock{kPrehashed, key, of_message}), kTrusted, comment, encode(of_comment));
}

DetachedSignature parse_signature(std::string_view text, const std::string& subject) {
  const std::vector<std::string_view> lines = lines_of(text);
  SignatureBlock block{};
  Bytes<crypto_sign_BYTES> of_comment{};
  if (lines.size() != 4 || !lines[0].starts_with(kUntrusted) || !decode(lines[1], block) ||
      !lines[2].starts_with(kTrusted) || !decode(lines[3], of_comment) ||
      (block.algorithm != kPrehashed && block.algorithm != kEd25519)) {
    throw Refusal(Problem{subject + " is not a minisign signature", "get the pack again from its publisher"});
  }
  if (block.algorithm != kPrehashed) {
    throw Refusal(Problem{subject + " is in minisign's legacy format, expected the prehashed one",
                          "sign again with ssl-run pack sign, or with minisign -S -H"});
  }
  return {block.key, block.signature, std::string(lines[2].substr(kTrusted.size())), of_comment};
}

SecretKey SecretKey::generate() {
  start_sodium();
  SecretKey key;
  Bytes<crypto_sign_PUBLICKEYBYTES> point;
  randombytes_buf(key.id_.data(), key.id_.size());
  crypto_sign_keypair(point.data(), key.pair_.data());
  return key;
}

SecretKey SecretKey::parse(std::string_view text, const std::string& subject,
                           const std::function<std::string()>& password) {
  constexpr uint64_t kMostTimesHarder = 4;
  const std::string fix = "name the .key file that ssl-run pack keygen or minisign -G wrote";
  SecretBlock block{};
  if (!decode_key(text, block) || block.checksum_kind != kBlake2b ||
      (block.derivation != kScrypt && block.derivation != kNoPassword)) {
    throw Refusal(Problem{
        subject + (parse_key_line(text) ? " is a public key, expected a secret one" : " is not a minisign secret key"),
        fix});
  }
  if (block.derivation == kScrypt) {
    if (std::bit_cast<uint64_t>(block.operations) > kMostTimesHarder * KdfCost{}.operations ||
        std::bit_cast<uint64_t>(block.memory) > kMostTimesHarder * KdfCost{}.bytes) {
      throw Refusal(Problem{
          fmt::format("{} is past the limit of {} times minisign's work on a password", subject, kMostTimesHarder),
          fix});
    }
    mask(block, password());
    if (sodium_memcmp(checksum_of(block).data(), block.hidden.checksum.data(), block.hidden.checksum.size()) != 0) {
      throw Refusal(Problem{"the password does not unlock " + subject, "give the one that the key was made with"});
    }
  }
  SecretKey key;
  key.id_ = block.hidden.id;
  key.pair_ = block.hidden.pair;
  sodium_memzero(&block, sizeof block);
  if (!is_a_pair(key.pair_)) throw Refusal(Problem{subject + " is damaged", "restore it from a copy"});
  return key;
}

SecretKey::~SecretKey() { sodium_memzero(pair_.data(), pair_.size()); }

std::string SecretKey::file_text(const std::string& password, KdfCost cost) const {
  SecretBlock block{kEd25519, kNoPassword, kBlake2b, {}, {}, {}, {id_, pair_, {}}};
  block.hidden.checksum = checksum_of(block);
  if (!password.empty()) {
    block.derivation = kScrypt;
    randombytes_buf(block.salt.data(), block.salt.size());
    block.operations = std::bit_cast<Bytes<8>>(cost.operations);
    block.memory = std::bit_cast<Bytes<8>>(cost.bytes);
    mask(block, password);
  }
  return fmt::format("{}minisign {}secret key\n{}\n", kUntrusted, password.empty() ? "" : "encrypted ", encode(block));
}

PublicKey SecretKey::public_key() const {
  PublicKey key{id_, {}};
  crypto_sign_ed25519_sk_to_pk(key.point.data(), pair_.data());
  return key;
}

DetachedSignature SecretKey::sign(std::string_view message, const std::string& comment) const {
  DetachedSignature signature{id_, {}, comment, {}};
  const auto hash = blake2b<crypto_generichash_BYTES_MAX>(message);
  crypto_sign_detached(signature.of_message.data(), nullptr, hash.data(), hash.size(), pair_.data());
  const std::string commented = raw(signature.of_message) + comment;
  crypto_sign_detached(signature.of_comment.data(), nullptr, bytes_of(commented), commented.size(), pair_.data());
  return signature;
}

}  // namespace core::packs

// pack keygen and pack sign: all that touches a secret key.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "core/packs/source.hpp"
#include "tools/cli/packs/commands.hpp"

namespace cli {
namespace {

namespace fs = core::fs;
namespace packs = core::packs;
using core::Problem;
using core::Refusal;
using core::shell_word;
using core::shown;

// minisign reads no longer one.
constexpr size_t kMaxPasswordBytes = 1022;

std::optional<std::string> given_password(const Arguments& arguments) {
  if (arguments.has("password-file")) {
    std::string text = read_key_file(arguments.one("password-file"));
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    return text.substr(0, text.find_first_of("\r\n"));
  }
  const char* variable = std::getenv("SSLRUN_KEY_PASSWORD");
  return variable != nullptr ? std::optional<std::string>(variable) : std::nullopt;
}

std::string ask(const char* prompt) {
  const char* answer = isatty(STDIN_FILENO) != 0 ? getpass(prompt) : nullptr;
  if (answer != nullptr) return answer;
  throw Refusal(Problem{"the key needs a password, and there is no terminal to ask on",
                        "give --password-file FILE, which may be /dev/stdin, or set SSLRUN_KEY_PASSWORD"});
}

std::string new_password(const Arguments& arguments) {
  if (arguments.has("no-password")) {
    if (!arguments.has("password-file")) return "";
    throw Refusal(Problem{"found both --no-password and --password-file", "keep one of them"});
  }
  std::optional<std::string> password = given_password(arguments);
  if (!password) {
    password = ask("Password for the new key: ");
    if (ask("The same again: ") != *password)
      throw Refusal(Problem{"the two passwords differ", "run the command again"});
  }
  if (password->empty() || password->size() > kMaxPasswordBytes) {
    throw Refusal(
        Problem{fmt::format("the password has {} bytes, expected 1 to {}", password->size(), kMaxPasswordBytes),
                "give another, or --no-password for a key that something else guards"});
  }
  return *password;
}

}  // namespace

int pack_keygen(const Arguments& arguments) {
  fs::path name = core::resolve_path(arguments.subject(), {});
  if (name.extension() == ".key" || name.extension() == ".pub") name.replace_extension();
  const fs::path secret = name.string() + ".key";
  const fs::path open = name.string() + ".pub";
  const auto refuse_to_replace = [&] {
    for (const fs::path& file : {secret, open}) {
      if (!fs::exists(fs::symlink_status(file))) continue;
      throw Refusal(
          Problem{shown(file) + " exists, and a key is never replaced", "give another name, or move it away"});
    }
  };
  refuse_to_replace();
  const packs::SecretKey key = packs::SecretKey::generate();
  const std::string text = key.file_text(new_password(arguments));
  refuse_to_replace();

  core::make_folder(name.parent_path());
  fs::remove(core::draft_of(secret));  // which would keep its permissions
  const mode_t usual = umask(0077);
  core::write_file(secret, {text});
  umask(usual);
  core::write_file(open, {key.public_key().file_text()});
  print(fmt::format("made key {}", packs::spelt(key.public_key().id)));
  print(fmt::format("  keep {} secret, and sign with: {} pack sign DIR --key {}", shown(secret),
                    shell_word(arguments.program), shell_word(shown(secret))));
  print(fmt::format("  hand out {}, for: ssl-run trust add {}", shown(open), shell_word(open.filename().string())));
  print(fmt::format("  in a policy it is: {}", key.public_key().line()));
  return kDone;
}

int pack_sign(const Arguments& arguments) {
  const fs::path folder = core::resolve_path(arguments.subject(), {});
  core::Problems problems;
  packs::Pack pack;
  std::string key_text;
  if (fs::is_regular_file(folder)) {
    problems.push_back(
        {shown(folder) + " is a file, expected a pack's folder", "sign the folder, and then make a tar of it"});
  } else {
    core::collect(problems, [&] {
      pack = packs::check_files(packs::read_raw_pack(folder));
      packs::check_large_files(pack);
    });
  }
  if (arguments.has("key")) {
    core::collect(problems, [&] { key_text = read_key_file(arguments.one("key")); });
  } else {
    problems.push_back(
        {"found no --key, expected a secret key's file", "give the NAME.key of ssl-run pack keygen NAME"});
  }
  core::refuse_if_any(problems);

  const packs::SecretKey key = packs::SecretKey::parse(key_text, arguments.one("key"), [&] {
    const std::optional<std::string> given = given_password(arguments);
    return given ? *given : ask("Password of the key: ");
  });
  // No time of day, so that signing again gives the same bytes.
  const packs::DetachedSignature signature =
      key.sign(pack.files.at(packs::kIndexFile), "ssl-run pack " + pack.index.label());
  core::write_file(folder / packs::kSignatureFile, {signature.file_text()});
  print(fmt::format("signed {}@{} with key {}", pack.index.label(), pack.digest, packs::spelt(signature.key)));
  return kDone;
}

}  // namespace cli

// A workspace whose user has a home of their own, and trusts the key `platform`.
#pragma once

#include "core/packs/pack.hpp"
#include "tests/support/workspace.hpp"

namespace pack_tests {

namespace fs = std::filesystem;
namespace packs = core::packs;
using support::Exits;
using support::Finished;
using support::Words;
using support::operator+;  // NOLINT(misc-unused-using-decls)

// What a pack is made from, with the test hooks `marker` and `second` unless it says otherwise.
struct Recipe {
  std::string name = "team";
  std::string version = "1.0";
  Words hooks = {"marker", "second"};
  std::map<std::string, std::string> files{};  // those that end in .yaml are configs
  std::function<void(packs::Index&)> edit = [](packs::Index&) {};
};

class Team : public support::Workspace {
 protected:
  Team();

  // These write a signed pack's folder without the vetting, which takes seconds, and give its digest.
  std::string publish(const std::string& folder, const Recipe& recipe = {}) const {
    return publish(folder, recipe, key_);
  }
  std::string publish(const std::string& folder, const Recipe& recipe, const packs::SecretKey& key) const;

  // The usual pack, with these bytes signed as one of its hooks.
  void publish_with(const std::string& folder, const std::string& hook, const std::string& bytes) const;

  std::string publish_and_install(const Recipe& recipe = {}) const;

  // The program as this user, with these arguments.
  Words command(const Words& arguments) const;
  Finished user(const Words& arguments, const Words& variables = {}) const;
  Finished check(const Words& arguments) const { return user(Words{"check", "run.yaml", "--out", "out"} + arguments); }

  // A short run without a rehearsal.
  Finished brief(const Words& arguments, const Words& variables = {}) const;

  // From here on the program is a copy, whose own etc folder holds this policy.
  void set_site_policy(const std::string& text);

  // Each path under the folder, and the digest of its bytes.
  std::map<std::string, std::string> tree(const std::string& folder) const;

  bool any_hook_ran() const { return exists("marker-ran") || exists("second-ran") || exists("neighbour-ran"); }

  packs::SecretKey key_ = packs::SecretKey::generate();
  packs::SecretKey other_key_ = packs::SecretKey::generate();  // other.pub, which is not trusted

 private:
  std::string program_ = support::ssl_run_path();
};

}  // namespace pack_tests

#include "tests/packs/team.hpp"

#include "core/base/digest.hpp"
#include "core/hooks/link/catalog.hpp"
#include "tests/support/build.hpp"

namespace pack_tests {

Team::Team() {
  write("platform.pub", key_.public_key().file_text());
  write("other.pub", other_key_.public_key().file_text());
  EXPECT_THAT(user({"trust", "add", "platform.pub"}), Exits(0));
}

std::string Team::publish(const std::string& folder, const Recipe& recipe, const packs::SecretKey& key) const {
  packs::Index index{recipe.name, recipe.version, packs::this_platform(), 1, "2.17", "a test", {}};
  for (const std::string& hook : recipe.hooks) {
    const std::string bytes = read(support::test_hook(hook));
    const std::string name = core::find_hook(support::test_hook(hook), {}).manifest.name;
    index.hooks.push_back(
        {name, "1.0.0", std::ssize(bytes), core::digest_of({bytes}), {}, core::Node::map(), core::Node::map()});
    write(fs::path(folder) / (name + ".so"), bytes);
  }
  for (const auto& [name, bytes] : recipe.files) {
    index.files.push_back({name, std::ssize(bytes), core::digest_of({bytes}), name.ends_with(".yaml")});
    write(fs::path(folder) / packs::kDataFolder / name, bytes);
  }
  recipe.edit(index);
  const std::string text = packs::to_text(index);
  write(folder + "/pack.yaml", text);
  write(folder + "/pack.yaml.minisig", key.sign(text, "a test").file_text());
  return core::digest_of({text});
}

void Team::publish_with(const std::string& folder, const std::string& hook, const std::string& bytes) const {
  const auto edit = [&](packs::Index& index) {
    packs::IndexEntry& entry = *std::ranges::find(index.hooks, hook, &packs::IndexEntry::name);
    entry.size = std::ssize(bytes);
    entry.digest = core::digest_of({bytes});
  };
  publish(folder, {.edit = edit});
  write(fs::path(folder) / (hook + ".so"), bytes);
}

std::string Team::publish_and_install(const Recipe& recipe) const {
  const std::string folder = "dist/" + recipe.name + "-" + recipe.version;
  std::string digest = publish(folder, recipe);
  EXPECT_THAT(user({"pack", "install", folder}), Exits(0));
  return digest;
}

Words Team::command(const Words& arguments) const {
  return Words{"env", "SSLRUN_HOME=" + path("home").string(), program_} + arguments;
}

Finished Team::user(const Words& arguments, const Words& variables) const {
  Words words = command(arguments);
  words.insert(words.begin() + 2, variables.begin(), variables.end());
  return support::run(words, path());
}

Finished Team::brief(const Words& arguments, const Words& variables) const {
  return user(Words{"run.yaml", "--no-rehearsal", "--set", "eval=off", "--set", "train.epochs=1"} + arguments,
              variables);
}

void Team::set_site_policy(const std::string& text) {
  write("site/etc/ssl-run/policy.yaml", text);
  if (exists("site/bin")) return;
  fs::create_directory(path("site/bin"));
  fs::copy_file(support::ssl_run_path(), program_ = path("site/bin/ssl-run"));
  fs::create_directory_symlink(support::build_path("lib"), path("site/lib"));
}

std::map<std::string, std::string> Team::tree(const std::string& folder) const {
  std::map<std::string, std::string> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path(folder), absent))
    files[entry.path().lexically_relative(path(folder))] =
        entry.is_regular_file() ? core::digest_of({read(entry.path())}) : "";
  return files;
}

}  // namespace pack_tests

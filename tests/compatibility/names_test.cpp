// Every name that a release gave to users is still there, with the same type and default.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <sstream>

#include "core/config/components.hpp"
#include "core/config/key_list.hpp"
#include "tests/compatibility/release.hpp"

namespace support {
namespace {

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class Names : public Version1 {
 protected:
  // The file's lines must all be among today's, which a failure prints. More may have come.
  void expect_all_of(const std::string& file) const {
    Words promised = lines_of(read("names/" + file));
    for (const char* later : kLaterFolders)
      promised = promised + lines_of(read(fmt::format("{}/names/{}", later, file)));
    EXPECT_FALSE(promised.empty());
    for (const std::string& line : promised) EXPECT_TRUE(today_.contains(line)) << "lost from " << file << ": " << line;
    if (!HasFailure()) return;
    for (const std::string& line : today_) std::printf("today: %s\n", line.c_str());
  }

  // Items of a list are `[]`, and the instances of hooks are `*`.
  void add_fields(const std::string& source, const Json& json, const std::string& path = "") {
    if (!path.empty() && !path.ends_with("[]") && !json.is_null())
      today_.insert(fmt::format("{}: {} {}", source, path, json.type_name()));
    if (!json.is_structured()) return;
    for (const auto& [key, value] : json.items()) {
      const std::string step = json.is_array() ? "[]" : fmt::format(".{}", path == ".hooks" ? "*" : key);
      add_fields(source, value, path + step);
    }
  }

  void add_output(const Words& command, const Words& arguments) {
    add_fields(fmt::format("{}", fmt::join(command, " ")),
               Json::parse(user(command + arguments + Words{"--json"}).out));
  }

  std::set<std::string> today_;
};

TEST_F(Names, OfCommandsAndFlags) {
  const auto offers = [&](const Words& words) { return lines_of(user(Words{"__complete", "fish"} + words).out); };
  const auto add = [&](const Words& command) {
    for (const std::string& line : lines_of(user(command + Words{"--help"}).out)) {
      if (!line.starts_with("  --")) continue;
      const size_t end = line.find(' ', 2);
      today_.insert(fmt::format("{} {}{}{}", fmt::join(command, " "), line.substr(2, end - 2),
                                line[end + 1] == ' ' ? "" : " VALUE", line.ends_with("repeatable") ? "..." : ""));
    }
  };
  for (const std::string& word : offers({""})) {
    if (word.find_first_of("./") != std::string::npos) continue;
    const bool is_group = offers({word, "--he"}).empty();
    for (const std::string& second : is_group ? offers({word, ""}) : Words{}) add({word, second});
    if (!is_group) add({word});
  }
  expect_all_of("commands.txt");
}

TEST_F(Names, OfConfigKeys) {
  const std::array types = {"bool", "integer", "number", "text", "path", "secret"};
  for (const auto& [path, key, owner] : core::every_key()) {
    today_.insert(fmt::format("{}{}: {}{} '{}'", path, owner.empty() ? "" : " of " + owner,
                              types.at(static_cast<size_t>(key.type)), key.is_list ? " list" : "", key.fallback));
    for (const std::string& word : key.words) today_.insert(fmt::format("{}: may be {}", path, word));
  }
  for (const core::MethodSpec& method : core::methods()) {
    for (const std::string& knob : method.knobs()) today_.insert(fmt::format("method {}: knob {}", method.name, knob));
    today_.insert(fmt::format("method {}: views {}", method.name, method.default_views));
    if (!method.defaults.empty()) today_.insert(fmt::format("method {}: defaults {}", method.name, method.defaults));
  }
  expect_all_of("keys.txt");
}

TEST_F(Names, OfStockHooksAndTheirOptions) {
  for (const Json& hook : Json::parse(user({"inspect", "--json"}).out)) {
    const std::string name = hook["name"];
    today_.insert(name);
    for (const std::string method : hook["provides"]) today_.insert(fmt::format("{}: provides {}", name, method));
    for (const std::string file : hook["outputs"]) today_.insert(fmt::format("{}: writes {}", name, file));
    for (const Json& option : hook["options"]) {
      const std::string path = name + "." + option["name"].get<std::string>();
      today_.insert(fmt::format("{}: {} {}", path, option["type"].get<std::string>(), option["default"].dump()));
      for (const std::string word : option["choices"]) today_.insert(fmt::format("{}: may be {}", path, word));
    }
  }
  const Json plan = Json::parse(user({"check", "base.yaml", "--json"}).out);
  for (const Json& hook : plan["hooks"]) today_.insert(hook["name"].get<std::string>() + ": loaded unless dropped");
  expect_all_of("hooks.txt");
}

TEST_F(Names, OfTheFieldsOfARun) {
  ASSERT_THAT(user({"run.yaml", "--out", "out", "--no-rehearsal"}), Exits(0));
  for (const std::string file : {"summary.json", "run.json", "profile.json", "checkpoints/last/checkpoint.json"})
    add_fields(file, Json::parse(read("out/" + file)));
  for (const Json& line : metrics()) add_fields("metrics.jsonl", line);
  for (const std::string& entry : list("out")) today_.insert("output folder: " + entry);
  for (const std::string& entry : list("out/checkpoints/last")) today_.insert("checkpoint: " + entry);
  add_output({"eval"}, {"out"});
  add_output({"check"}, {"base.yaml", "--resume", "out/checkpoints/step-4"});
  add_output({"check"}, {"absent.yaml"});
  add_output({"inspect"}, {"checkpoint"});
  write("photos/cat/a.png", read(SSLRUN_SOURCE_DIR "/tests/data/files/encodings/colour-plain.png"));
  write("photos/dog/b.png", "damaged");
  add_output({"data", "scan"}, {"photos"});
  add_output({"data", "scan"}, {"photos/cat"});
  expect_all_of("fields.txt");
}

#ifdef __x86_64__
TEST_F(Names, OfTheFieldsOfPacks) {
  install_frozen_pack();
  add_output({"pack", "list"}, {});
  add_output({"pack", "verify"}, {"frozen"});
  add_output({"trust", "list"}, {});
  add_output({"inspect"}, {"frozen"});
  expect_all_of("pack-fields.txt");
}
#endif

}  // namespace
}  // namespace support

// A fix that names a flag or a key is applied as it is printed, and the problem is then gone.
#include <regex>

#include "tests/support/cues.hpp"

namespace support {
namespace {

// The flags that the first fix spells out, in any of the ways that messages do.
Words flags_advised(const std::string& said) {
  std::smatch found;
  if (!std::regex_search(said, found, std::regex("fix: (.*)"))) return {};
  const std::string fix = found[1];
  const std::vector<std::pair<std::string, Words>> forms = {
      {R"(--set ([\w.]+=(?!NAME|VALUE|PATH)[^\s,;]*))", {"--set", "$1"}},
      {R"(set ([\w.]+\.\w+) to (?:at most )?([\w.]+))", {"--set", "$1=$2"}},
      {R"(write ([\w.]+): (\w+))", {"--set", "$1=$2"}},
      {R"(--reset-state (\w+))", {"--reset-state", "$1"}},
      {R"(--resume auto)", {"--resume", "auto"}},
      {R"(--overwrite)", {"--overwrite"}}};
  for (auto [pattern, flags] : forms) {
    if (!std::regex_search(fix, found, std::regex(pattern))) continue;
    for (std::string& flag : flags) flag = found.format(flag);
    return flags;
  }
  return {};
}

class Advice : public Workspace {
 protected:
  void expect_to_help(const Words& flags, const std::string& problem, const std::string& out = "out") const {
    const Words check = Words{"check", "run.yaml", "--out", out} + flags;
    const Finished refused = ssl_run(check);
    ASSERT_THAT(refused, Exits(2, problem));
    const Words advised = flags_advised(refused.err);
    ASSERT_FALSE(advised.empty()) << refused.err;
    EXPECT_THAT(ssl_run(check + advised), Exits(0)) << refused.err;
  }
};

TEST_F(Advice, OnAConfigHelps) {
  expect_to_help({"--set", "train.batch_size=100"}, "data.train has only 64 images");
  expect_to_help({"--set", "method.name=byol", "--set", "method.temperature=0.3"}, "is not a key of byol");
  expect_to_help({"--set", "method=mae", "--set", "trunk=resnet18", "--set", "data.image_size=32"}, "needs a vision");
  expect_to_help({"--set", "data.test=", "--set", "eval={knn: on, linear: off}"}, "data.test");
  fs::remove(path("test-labels-idx1-ubyte"));
  expect_to_help({}, "labels");
}

TEST_F(Advice, OnHooksHelps) {
  expect_to_help(cues("") + Words{"--set", "plugins.script.inputs=inputs.*", "--set", "train.accumulate=2"},
                 "accumulate");
}

TEST_F(Advice, OnWeightsHelps) {
  const auto weights_of = [&](const std::string& name, const Words& flags) {
    EXPECT_THAT(train(flags + Words{"--set", "train.max_steps=1", "--set", "eval=off", "--no-rehearsal"}, name),
                Exits(0));
    return Words{"--set", "trunk.weights=" + name};
  };
  expect_to_help(weights_of("colour", {"--set", "data.channels=3"}), "does not fit the trunk");
  const Words vit = {"--set", "trunk=vit_tiny", "--set", "trunk={depth: 1, width: 12, patch_size: 4}"};
  expect_to_help(vit + weights_of("vit", vit + Words{"--set", "trunk.patch_size=6"}), "does not fit the trunk");
}

TEST_F(Advice, OnAnEarlierRunHelps) {
  const Words counter = {"--set", "plugins.counter.use=" + test_hook("counter")};
  ASSERT_THAT(train(counter + Words{"--no-rehearsal"}), Exits(0));
  expect_to_help(counter, "holds this run already");
  expect_to_help(counter + Words{"--resume", "never"}, "--resume is never");
  expect_to_help(counter + Words{"--set", "train.epochs=3"}, "another config");
  expect_to_help({"--set", "plugins.counter.use=" + test_hook("counter_incompatible"), "--set", "train.epochs=3",
                  "--resume", "auto"},
                 "has version 1");
}

}  // namespace
}  // namespace support

// Configs with mistakes, and configs as people really save them.
#include "tests/support/workspace.hpp"

namespace support {
namespace {

class Config : public Workspace {
 protected:
  Finished check(const std::string& text, const Words& flags = {}) const {
    write("mine.yaml", text);
    return ssl_run(Words{"check", "mine.yaml", "--json"} + flags, {"HOME=" + path().string()});
  }

  std::string resolved(const std::string& text, const Words& flags = {}) const {
    const Finished checked = check(text, flags);
    EXPECT_THAT(checked, Exits(0));
    return Json::parse(checked.out).value("config", "");
  }

  static std::string repeated(const std::string& text, int times) {
    std::string all;
    for (int i = 0; i < times; ++i) all += text;
    return all;
  }
};

TEST_F(Config, GetsAllItsMistakesAtOnceEachWithFileLineAndFix) {
  write("blocker", "");
  const Finished refused = check(R"(data:
  train: absent-images-idx3-ubyte
optimizer:
  lr: .nan
  weight_dekay: 0.1
train:
  epochs: 1.5
  batch_size: -1
  precision: bf61
  lr: 0.1
seed: 1
seed: 2
trunk: convnt
plugins:
  checkpoint: {kep: 2, every_steps: often}
  plateau: {monitor: knn/tpo1}
)",
                                 {"--out", "blocker/out", "--set", "train.thraeds=2"});
  EXPECT_THAT(
      refused,
      Exits(2, "mine.yaml:2: data.train: cannot open absent-images",
            "mine.yaml:4: optimizer.lr is '.nan', expected a finite number",
            "mine.yaml:5: optimizer.weight_dekay is not a key", "closest: weight_decay",
            "mine.yaml:7: train.epochs is '1.5', expected a whole number", "mine.yaml:8: train.batch_size is '-1'",
            "mine.yaml:9: train.precision is 'bf61'", "closest: bf16", "mine.yaml:10: train.lr is not a key",
            "move it to optimizer.lr", "mine.yaml:12: the key 'seed' is repeated; it first stands on line 11",
            "mine.yaml:13: trunk.name is 'convnt'", "mine.yaml:15: plugins.checkpoint.kep is not a key",
            "closest: keep", "mine.yaml:15: plugins.checkpoint.every_steps is 'often'",
            "mine.yaml:16: plugins.plateau.monitor", "--set train.thraeds: train.thraeds is not a key",
            "blocker/out is not writable", "14 problems"));
  for (const Json& problem : Json::parse(refused.out).at("problems")) EXPECT_NE(problem["fix"], "") << problem;
}

TEST_F(Config, AsPeopleSaveItIsTheSameRun) {
  const std::string clean = resolved(
      "data:\n  train: train-images-idx3-ubyte\ntrain:\n  batch_size: 16\n  epochs: 1000\noptimizer:\n  name: sgd\n  "
      "lr: 0.0001\n"
      "  weight_decay: 0.0001\n  nesterov: true\nplugins:\n  progress: false\n");
  const std::string messy =
      "# mine\r\n---\r\ndata: {train: \"~/train-images-idx3-ubyte\"}  \r\ntrain:\r\n    <<: {batch_size: 16.0}\r\n    "
      "epochs: 1_000\r\n\r\n"
      "optimizer: {name: 'sgd', lr: &small 1e-4, weight_decay: *small, nesterov: Yes}\r\nplugins:\r\n  progress: OFF # "
      "quiet\r\n...";
  EXPECT_EQ(resolved(messy), clean);
  EXPECT_EQ(resolved("\xEF\xBB\xBF" + messy), clean);
  std::string pasted = "```yaml\n" + messy + "\n```\n";
  std::erase(pasted, '\n');
  pasted.replace(pasted.find("yaml"), 4, "yaml\r").replace(pasted.find("...") + 3, 0, "\r");
  pasted.replace(pasted.find(" 1_000"), 1, "\u00a0");
  EXPECT_EQ(resolved(pasted), clean) << "a fence, bare CRs and a no-break space";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : messy) utf16 += {letter, '\0'};
  EXPECT_EQ(resolved(utf16), clean);
}

TEST_F(Config, LaysSetOverTheFileOverWhatItExtendsWithPathsRelativeToEach) {
  write("base/base.yaml", "data: {train: ../train-images-idx3-ubyte}\ntrain: {batch_size: 8, epochs: 3}\nseed: 1\n");
  EXPECT_EQ(resolved("extends: base/base.yaml\ntrain: {epochs: 4}\nseed: 2\n", {"--set", "seed=5"}),
            resolved("data: {train: train-images-idx3-ubyte}\ntrain: {batch_size: 8, epochs: 4}\nseed: 5\n"));
  write("base/base.yaml", "seed: 1\ndata: {trian: x}\n");
  EXPECT_THAT(check("extends: base/base.yaml\n"), Exits(2, "base/base.yaml:2: data.trian", "data.train is missing"));
  EXPECT_THAT(check("extends: mine.yaml\n"), Exits(2, "goes in a circle"));
  EXPECT_THAT(check("\nextends: absent.yaml\n"), Exits(2, "mine.yaml:2: cannot open absent.yaml"));
}

TEST_F(Config, ThatIsNoYamlIsRefusedWithItsLine) {
  EXPECT_THAT(check("data:\n\ttrain: x\n"), Exits(2, "mine.yaml:", "not tabs"));
  EXPECT_THAT(check("seed: 1\ndata: {train: [x\n"), Exits(2, "mine.yaml:", "not valid YAML"));
  EXPECT_THAT(check("- a\n"), Exits(2, "expected a mapping"));
  EXPECT_THAT(check(""), Exits(2, "data.train is missing"));
}

TEST_F(Config, PastALimitIsRefused) {
  EXPECT_THAT(check(repeated("# a comment\n", 30000)), Exits(2, "past the limit of 262144 bytes"));
  EXPECT_THAT(check("a: " + repeated("[", 50000) + repeated("]", 50000)), Exits(2, "past the limit of 32 levels"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 28; ++i) {
    bomb += "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [" +
            repeated("*a" + std::to_string(i - 1) + ", ", 9) + "x]\n";
  }
  EXPECT_THAT(check(bomb), Exits(2, "past the limit of 50000 values"));
  EXPECT_THAT(ssl_run({"check", "/dev/zero"}), Exits(2, "past the limit"));
}

TEST_F(Config, ThatDoesNotFitItsDataIsRefused) {
  EXPECT_THAT(train({"--set", "train.batch_size=65"}),
              Exits(2, "train.batch_size is 65, and data.train has only 64 images"));
  EXPECT_THAT(train({"--set", "train.accumulate=3"}), Exits(2, "expected it to divide train.batch_size"));
  EXPECT_THAT(train({"--set", "method.views=[[{normalize: {mean: [0, 1]}}], []]"}),
              Exits(2, "normalize.mean has 2 values"));
  EXPECT_THAT(train({"--set", "data.test="}), Exits(2, "eval.knn needs data.test"));
}

TEST_F(Config, InAnotherEncodingIsRefusedOnlyWhereThatMatters) {
  write("b\u00fcro/images-idx3", read("train-images-idx3-ubyte"));
  const std::string rest = "ro/images-idx3}\ntrain: {batch_size: 8}\n";
  EXPECT_THAT(check("# caf\xe9\ndata: {train: b\u00fc" + rest), Exits(0));
  EXPECT_THAT(check("data: {train: b\xfc" + rest), Exits(2, "mine.yaml:1: data.train", "save the file as UTF-8"));
}

TEST_F(Config, CannotSteerTheTerminal) {
  const Finished refused = check("\"\\e[2Jx\": 1\n");
  EXPECT_THAT(refused, Exits(2, "\\x1b[2Jx is not a key"));
  EXPECT_EQ((refused.out + refused.err).find('\x1b'), std::string::npos);
}

TEST_F(Config, EveryShippedOnePassesCheck) {
  const Words configs = list(SSLRUN_SOURCE_DIR "/configs");
  write_images("train", 256);
  EXPECT_THAT(configs, testing::Contains("quickstart.yaml"));
  for (const std::string& name : configs) {
    if (!name.ends_with(".yaml")) continue;  // the folders hold the recipes, which are checked with their methods
    EXPECT_THAT(ssl_run({"check", SSLRUN_SOURCE_DIR "/configs/" + name, "--set", "data.train=train-images-idx3-ubyte",
                         "--set", "data.test=test-images-idx3-ubyte"}),
                Exits(0, "no problems"));
  }
}

}  // namespace
}  // namespace support

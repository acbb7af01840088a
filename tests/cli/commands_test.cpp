#include "core/store/safetensors.hpp"
#include "tests/support/workspace.hpp"

namespace support {
namespace {

using testing::Contains;

using CommandLine = Workspace;

TEST_F(CommandLine, HelpsAndSaysItsVersion) {
  EXPECT_THAT(ssl_run({"--help"}), Exits(0, "ssl-run check CONFIG", "--without A,B", "Examples:", "Exit status"));
  EXPECT_THAT(ssl_run({"export", "-h"}), Exits(0, "--to FILE"));
  EXPECT_THAT(ssl_run({"--version"}), Exits(0, "ssl-run 0.", "hook ABI 1", "LibTorch 2."));
}

TEST_F(CommandLine, RefusesSlipsWithTheClosestMatch) {
  EXPECT_THAT(ssl_run({}), Exits(2, "expected a config", "--help"));
  EXPECT_THAT(ssl_run({"chekc", "run.yaml"}), Exits(2, "closest: check"));
  EXPECT_THAT(train({"--plugin", "ema"}), Exits(2, "'--plugin' is not a flag of train", "closest: --plugins"));
  EXPECT_THAT(train({"--json"}), Exits(2, "is not a flag of train"));
  EXPECT_THAT(train({"--out", "other"}), Exits(2, "--out is given twice"));
  EXPECT_THAT(train({"--set", "seed"}), Exits(2, "expected KEY=VALUE"));
  EXPECT_THAT(train({"--resume"}), Exits(2, "--resume"));
  EXPECT_THAT(train({"--resume", "--overwrite"}), Exits(2, "--resume"));
  EXPECT_FALSE(exists("out"));
}

TEST_F(CommandLine, ChecksAndPrintsThePlan) {
  EXPECT_THAT(ssl_run({"check", "run.yaml"}),
              Exits(0, "8 steps of 16 in 2 epochs", "runs/run", "calls checkpoint_model of checkpoint"));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(CommandLine, InspectsOneHookOrAll) {
  EXPECT_THAT(ssl_run({"inspect", "nan_check"}),
              Exits(0, "requires  checkpoint_model(str) -> str", "watch: 'outputs.*, loss'"));
  const Json hook = Json::parse(ssl_run({"inspect", test_hook("counter_migrating"), "--json"}).out);
  EXPECT_EQ(hook["state"], (Json{{"version", 2}, {"oldest", 1}}));
  EXPECT_EQ(hook["options"][1]["min"], 1);
  write("mine/stray.so", "text");
  EXPECT_THAT(ssl_run({"inspect"}, {"SSLRUN_PLUGIN_PATH=mine"}),
              Exits(0, "lr_schedule", "progress", "warning: hook file mine/stray.so"));
}

TEST_F(CommandLine, ExportsTheTrunkUnderPyTorchsNamesAndWritesOverNothing) {
  EXPECT_THAT(ssl_run({"export", "out", "--to", "trunk.safetensors"}), Exits(2, "out does not exist"));
  EXPECT_THAT(train({"--plugins", "ema"}), Exits(0));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "trunk.safetensors"}),
              Exits(0, "24 tensors", "step-8", "images of 1x12x12", "mean [0.5] and std [0.25]"));
  const std::string bytes = read("trunk.safetensors");
  const core::TensorView weight = core::decode_safetensors(bytes).tensors.at("layer2.conv.weight");
  EXPECT_EQ(weight.shape, (core::Shape{8, 4, 3, 3}));
  EXPECT_EQ(std::vector(weight.floats(), weight.floats() + weight.count()),
            tensor("out", "parameters.trunk.layer2.conv.weight"));

  EXPECT_THAT(ssl_run({"export", "out/checkpoints/step-4", "--to", "trunk.safetensors"}), Exits(2, "exists already"));
  EXPECT_THAT(ssl_run({"export", "out", "--from", "eam", "--to", "ema.safetensors"}), Exits(2, "closest: ema"));
  EXPECT_THAT(ssl_run({"export", "out", "--from", "ema", "--to", "trunk.safetensors", "--overwrite"}), Exits(0));
  EXPECT_NE(read("trunk.safetensors"), bytes);
}

TEST_F(CommandLine, LeavesCheckpointsThatSha256sumVerifies) {
  EXPECT_THAT(train(), Exits(0));
  EXPECT_THAT(run({"sha256sum", "--check", "SHA256SUMS"}, path("out/checkpoints/last")),
              Exits(0, "model.safetensors: OK", "checkpoint.json: OK"));
}

TEST_F(CommandLine, MakesANewProjectOnlyInAFreePlace) {
  EXPECT_THAT(ssl_run({"new", "My Hook-2", "--lang", "c"}),
              Exits(0, "made the hook my_hook_2", "cd 'My Hook-2'", "cmake"));
  EXPECT_THAT(list("My Hook-2"), Contains("README.md"));
  EXPECT_THAT(ssl_run({"new", "My Hook-2", "--lang", "cpp"}), Exits(2, "is not an empty folder"));
  EXPECT_THAT(ssl_run({"new", "other", "--lang", "go"}), Exits(2, "expected python, c, cpp, rust or torch"));
  EXPECT_THAT(ssl_run({"new", "2fast", "--lang", "c"}), Exits(2, "starts with a letter"));
  EXPECT_FALSE(exists("other") || exists("2fast"));
}

}  // namespace
}  // namespace support

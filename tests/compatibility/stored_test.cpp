// What version 1 stored still opens, and means the same. Kernels and CPUs may round as they like.
#include <cstring>

#include "core/store/checkpoint.hpp"
#include "tests/compatibility/release.hpp"

namespace support {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr size_t kImages = 32;

// The stored configs name the images where they were then.
const Words kMovedData = {"--set", "data.train=images-idx3-ubyte", "--set", "data.test=images-idx3-ubyte"};

class Stored : public Version1 {
 protected:
  Json expected(const std::string& name) const { return Json::parse(read("expected.json")).at(name); }

  static void expect_near(const std::vector<double>& found, const std::vector<double>& then, double share) {
    ASSERT_EQ(found.size(), then.size());
    double largest = 0;
    for (const double value : then) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < then.size(); ++i) EXPECT_NEAR(found[i], then[i], share * largest) << "at " << i;
  }

  // Summed over the images.
  void expect_features(const Words& subject, const std::vector<double>& then) const {
    ASSERT_THAT(user(Words{"embed", "--data", "images-idx3-ubyte", "--to", "f.npy", "--overwrite"} + subject),
                Exits(0));
    const std::string rows = read("f.npy").substr(128);
    std::vector<float> values(rows.size() / sizeof(float));
    std::memcpy(values.data(), rows.data(), rows.size());
    std::vector<double> sums(values.size() / kImages);
    for (size_t i = 0; i < values.size(); ++i) sums[i % sums.size()] += values[i];
    expect_near(sums, then, 1e-3);
  }

  // As a build from before that key would have left the run.
  void take_out_of_run(const std::string& text) const {
    const auto without = [&](std::string config) { return config.erase(config.find(text), text.size()); };
    Json run = Json::parse(read("run/run.json"));
    run["config"] = without(run["config"]);
    write("run/run.json", run.dump());
    core::Checkpoint newest = core::find_checkpoint(path("run"));
    newest.record.config = without(newest.record.config);
    core::write_checkpoint(newest.folder, core::encode_checkpoint(newest.record, newest.content));
  }
};

TEST_F(Stored, AnInterruptedRunGoesOnWithEveryStockHooksState) {
  const Finished resumed = user({"run.yaml", "--out", "run"});
  ASSERT_THAT(resumed, Exits(0, "resuming after step 5", "finished after 8 steps"));
  EXPECT_THAT(resumed.err, Not(HasSubstr("unset")));
  const Json then = expected("run");
  expect_near(column("loss", "run"), then["loss"], 0.01);
  expect_near(column("lr", "run"), then["lr"], 1e-9);
  EXPECT_EQ(summary("run")["id"], then["id"]);
  EXPECT_EQ(summary("run")["history"].size(), 2);
  EXPECT_TRUE(exists("run/checkpoints/best/model.safetensors"));
}

TEST_F(Stored, ASteeredRunGoesOnWithWhatItsHooksHeldWeightedAndOwned) {
  const Finished resumed = user({"v2/steered.yaml", "--plugins", test_hook("steer"), "--out", "out", "--resume",
                                 "v2/checkpoints/steered", "--no-rehearsal"});
  ASSERT_THAT(resumed, Exits(0, "resuming after step 3", "finished after 8 steps"));
  const Json then = Json::parse(read("v2/steered.json"));
  for (const auto& [metric, values] : then.items()) expect_near(column(metric), values, 0.01);
}

TEST_F(Stored, ARunIsScoredAndItsAverageIsExported) {
  const Json then = expected("run");
  const Json scores = Json::parse(user(Words{"eval", "run", "--json"} + kMovedData).out);
  for (const char* metric : {"knn/top1", "linear/top1"})
    EXPECT_NEAR(scores[metric].get<double>(), then[metric].get<double>(), 0.07) << metric;
  expect_features({"run"}, then["features"]);
  ASSERT_THAT(user({"export", "run", "--from", "ema", "--to", "ema.safetensors"}), Exits(0));
  expect_features({"base.yaml", "--set", "trunk.weights=ema.safetensors"}, then["averaged_features"]);
}

TEST_F(Stored, KeysAndOptionsThatCameLaterAreNoChangeAtTheirDefaults) {
  for (const char* line : {"  checkpointing: false\n", "  loss_scale_growth_steps: 2000\n", "    cooldown: 0\n"})
    take_out_of_run(line);
  const Words command = {"check", "run.yaml", "--out", "run"};
  EXPECT_THAT(user(command), Exits(0, "going on from run/checkpoints/step-5"));
  EXPECT_THAT(user(command).out, Not(HasSubstr("unset")));
  EXPECT_THAT(user(command + Words{"--set", "trunk.checkpointing=true", "--set", "plugins.plateau.cooldown=1"}),
              Exits(2, "another config", "trunk.checkpointing: false -> true", "plugins.plateau.cooldown: unset -> 1"));
}

TEST_F(Stored, TheFolderOfANewerFormatIsRefusedAndLeftAlone) {
  write("run/run.json", R"({"format": 2})");
  const Words before = list("run");
  EXPECT_THAT(user({"run.yaml", "--out", "run", "--overwrite"}), Exits(2, "format 2", "reads up to 1", "upgrade"));
  EXPECT_EQ(list("run"), before);
}

TEST_F(Stored, DataIsKnownAsItWas) {
  const std::string files = SSLRUN_SOURCE_DIR "/tests/data/files/";
  for (const char* name : {"colour-plain.png", "grey-plain.jpg"})
    write(std::string("photos/") + name, read(files + "encodings/" + name));
  write("absent.txt", "photos/colour-plain.png\nphotos/absent.png\n");
  write("batch.bin", std::string(1, 3) + std::string(3072, 'x'));
  write("array.npy", read(files + "arrays/u8.npy"));
  write("packed.images", read(files + "v1-files.images"));
  const Json identities = expected("data");
  for (const auto& [name, identity] : identities.items())
    EXPECT_EQ(Json::parse(user({"data", "scan", name, "--json"}).out)["identity"], identity) << name;
}

#ifdef __x86_64__
TEST_F(Stored, AConfigWithEverySectionTrainsUnderAStoredTrustAndPolicy) {
  install_frozen_pack();
  ASSERT_THAT(user({"every-section.yaml", "--out", "out"}), Exits(0, "finished after 6 steps"));
  const Json hooks = summary()["hooks"];
  EXPECT_EQ(hooks["second_limit"]["signer"]["name"], "frozen");
  EXPECT_EQ(hooks["second_limit"]["rehearsed"], false);
  EXPECT_FALSE(hooks.contains("progress"));
  EXPECT_THAT(user({"check", "every-section.yaml", "--without", "nan_check"}), Exits(2, "the policy requires"));
}
#endif

class OfEachMethod : public Stored, public testing::WithParamInterface<std::string> {};

TEST_P(OfEachMethod, ACheckpointResumesAndExports) {
  const std::string release = exists("checkpoints/" + GetParam()) ? "" : "v2/";
  const std::string checkpoint = release + "checkpoints/" + GetParam();
  const Json then = Json::parse(read(release + "expected.json")).at(GetParam());
  write("stored.yaml", core::find_checkpoint(path(checkpoint)).record.config);
  ASSERT_THAT(user(Words{"stored.yaml", "--out", "out", "--resume", checkpoint, "--no-rehearsal"} + kMovedData),
              Exits(0, "resuming after step 2"));
  expect_near(column("loss"), then["loss"], 0.01);
  ASSERT_THAT(user({"export", checkpoint, "--to", "trunk.safetensors"}), Exits(0));
  expect_features(Words{"stored.yaml", "--set", "trunk.weights=trunk.safetensors"} + kMovedData, then["features"]);
}

INSTANTIATE_TEST_SUITE_P(Stored, OfEachMethod,
                         testing::Values("moco", "byol", "simsiam", "swav", "dino", "barlow_twins", "vicreg", "mae",
                                         "dinov2", "ibot", "distill", "lejepa", "ijepa", "moco_v3", "nnclr",
                                         "deepcluster_v2", "supervised"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace support

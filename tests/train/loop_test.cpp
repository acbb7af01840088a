// The order of events, votes, and what a run leaves behind.
#include <cmath>

#include <random>

#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

using Loop = Workspace;

TEST_F(Loop, FiresEventsInTheDocumentedOrder) {
  EXPECT_THAT(train(cues("on_loss 1 skip") + Words{"--set", "train.max_steps=2", "--set", "train.accumulate=2"}),
              Exits(0));
  EXPECT_EQ(read("out/events.txt"),
            "on_start 0\non_epoch_start 0\n"
            "on_pixels 1\non_batch 1\non_forward 1\non_loss 1\non_batch 1\non_forward 1\non_loss 1\non_backward 1\n"
            "on_skip 1 script: on cue\non_step 1\non_safe_point 1\n"
            "on_pixels 2\non_batch 2\non_forward 2\non_loss 2\non_batch 2\non_forward 2\non_loss 2\non_backward 2\n"
            "on_update 2\non_step 2\non_eval 2\non_epoch_end 2\non_safe_point 2\non_checkpoint 2\non_end 2 finished\n");
}

// The stripes are faint beside each image's own brightness, which the views teach the trunk to ignore.
TEST_F(Loop, LearnsWhatAnUntrainedTrunkCannotTell) {
  for (const auto& [prefix, count, seed] : {std::tuple{"train", 64, 1}, {"test", 128, 2}}) {
    std::minstd_rand random(seed);
    std::string pixels;
    std::string labels;
    for (int image = 0; image < count; ++image) {
      labels += static_cast<char>(image % 4);
      const auto brightness = 20 + (random() % 180);
      for (int i = 0; i < 12 * 12; ++i)
        pixels += static_cast<char>(brightness + (is_on_stripe(image % 4, i / 12, i % 12) ? 30 : 0) + (random() % 20));
    }
    write(std::string(prefix) + "-images-idx3-ubyte", idx({count, 12, 12}, pixels));
    write(std::string(prefix) + "-labels-idx1-ubyte", idx({count}, labels));
  }
  const std::string view =
      "[{color_jitter: {p: 1, brightness: 0.8, contrast: 0}}, {noise: {p: 1, sigma: 0.03}}, normalize]";
  const Words recipe = {"--set", "train.epochs=40",
                        "--set", "eval.knn.every_epochs=40",
                        "--set", "method.views=[{repeat: 2, operations: " + view + "}]"};
  EXPECT_THAT(train(recipe), Exits(0));
  EXPECT_THAT(train(recipe + Words{"--set", "optimizer.lr=1e-12"}, "untrained"), Exits(0));
  for (const char* score : {"knn/top1", "linear/top1"}) {
    EXPECT_GT(summary()["metrics"][score], 0.9) << score;
    EXPECT_LT(summary("untrained")["metrics"][score], 0.8) << score;
  }
}

TEST_F(Loop, LearnsAndLeavesItsResults) {
  EXPECT_THAT(train({"--set", "train.epochs=12"}),
              Exits(0, "finished after 48 steps", "linear/top1", "results are in out", "to try next", "export out"));
  EXPECT_THAT(list("out"),
              ElementsAre(".lock", "checkpoints", "config.yaml", "metrics.jsonl", "run.json", "summary.json"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-40", "step-44", "step-48"));
  const Json report = summary();
  EXPECT_EQ(report["status"], "finished");
  EXPECT_EQ(report["steps"], 48);
  EXPECT_GT(report["images_per_s"], 0);
  EXPECT_GT(report["metrics"]["linear/top1"], 0.9);
  ASSERT_EQ(report["history"].size(), 12);
  EXPECT_LT(report["history"][11]["loss"].get<double>(), 0.9 * report["history"][0]["loss"].get<double>());
  EXPECT_EQ(report["history"][0]["lr"], column("lr")[3]);
  EXPECT_THAT(report["hooks"]["nan_check"]["digest"].get<std::string>(), testing::StartsWith("sha256:"));
  EXPECT_EQ(column("step").size(), 48);
  EXPECT_EQ(column("knn/top1").size(), 12);
}

TEST_F(Loop, LeavesAConfigThatGivesTheSameRun) {
  EXPECT_THAT(train({"--plugins", "grad_clip," + test_hook("counter"), "--without", "progress", "--set", "seed=3",
                     "--set", "modules.head.*.lr_scale=0.5"}),
              Exits(0));
  EXPECT_THAT(ssl_run({"out/config.yaml", "--out", "again"}), Exits(0));
  EXPECT_EQ(fingerprint("again"), fingerprint());
  EXPECT_EQ(read("again/config.yaml"), read("out/config.yaml"));
}

TEST_F(Loop, TrainsAlikeWithAndWithoutEvaluationAndOtherwiseWithAnotherSeed) {
  EXPECT_THAT(train(), Exits(0));
  EXPECT_THAT(train({"--set", "eval=off"}, "off"), Exits(0));
  EXPECT_THAT(train({"--set", "seed=1"}, "seed"), Exits(0));
  EXPECT_EQ(read("off/checkpoints/last/model.safetensors"), read("out/checkpoints/last/model.safetensors"));
  EXPECT_NE(column("loss", "seed"), column("loss"));
}

TEST_F(Loop, MovesNothingInASkippedStepEvenWithANan) {
  const Words poison = {"--without", "nan_check",
                        "--set",     "plugins.script.inputs=inputs.view0",
                        "--set",     "plugins.checkpoint={every_steps: 1, keep: 0}"};
  EXPECT_THAT(train(cues("on_batch 3 poison, on_backward 3 skip") + poison), Exits(0));
  for (const char* file : {"/model.safetensors", "/optimizer.safetensors"}) {
    EXPECT_EQ(read(std::string("out/checkpoints/step-3") + file), read(std::string("out/checkpoints/step-2") + file));
  }
  EXPECT_TRUE(std::isnan(column("loss")[2]));
  EXPECT_EQ(column("lr")[3], column("lr")[2]);
  EXPECT_EQ(summary()["updates"], 7);
}

TEST_F(Loop, StopsOnAVoteWithACheckpointWhereverItIsCast) {
  for (const char* event : {"on_forward", "on_safe_point"}) {
    EXPECT_THAT(train(cues(std::string(event) + " 3 stop"), event),
                Exits(0, "stopped after 3 steps", "script: on cue"));
    EXPECT_EQ(summary(event)["status"], "stopped");
    EXPECT_THAT(list(std::string(event) + "/checkpoints"), ElementsAre("last", "step-3"));
  }
}

TEST_F(Loop, FailsOnAVoteWithoutAnUpdateOrASafePoint) {
  EXPECT_THAT(train(cues("on_forward 4 fail")), Exits(1, "script: on cue"));
  EXPECT_THAT(read("out/events.txt"),
              EndsWith("on_skip 4 script: on cue\non_step 4\non_error 4 script: on cue\non_end 4 failed\n"));
  EXPECT_FALSE(exists("out/checkpoints"));
}

TEST_F(Loop, SavesResumablyOnlyAtASafePoint) {
  EXPECT_THAT(train(cues("on_forward 1 save, on_loss 1 save, on_safe_point 2 save, on_safe_point 2 hold") +
                    Words{"--set", "plugins.checkpoint.keep=1"}),
              Exits(0));
  EXPECT_THAT(list("out/diagnostics"), ElementsAre("step-1-my_label", "step-1-my_label-2"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "mine", "step-2", "step-8"));
  EXPECT_THAT(train({"--resume", "out/diagnostics/step-1-my_label"}, "other"), Exits(2, "is a snapshot"));
}

TEST_F(Loop, RunsTheNanPathWhenTheRateIsAbsurd) {
  EXPECT_THAT(train({"--set", "optimizer.name=sgd", "--set", "optimizer.lr=1e30"}),
              Exits(1, "nan_check: outputs.features is not finite at step 2",
                    "diagnostics: out/diagnostics/step-2-non-finite"));
  EXPECT_THAT(list("out/diagnostics/step-2-non-finite"),
              testing::IsSupersetOf({"inputs.safetensors", "model.safetensors", "outputs.safetensors"}));
  EXPECT_FALSE(exists("out/checkpoints/last"));
  EXPECT_EQ(summary()["status"], "failed");
}

// At some of these rates the weights go bad first, and at others BatchNorm's buffers, while the loss is still finite.
TEST_F(Loop, NeverSavesAStateThatIsNotFiniteAsResumable) {
  int refused_saves = 0;
  for (const char* lr : {"1e4", "1e5", "1e6", "1e12", "1e20"}) {
    const Finished finished =
        train({"--set", std::string("optimizer={name: sgd, weight_decay: 0.01, lr: ") + lr + "}", "--set",
               "plugins.checkpoint={every_steps: 1, keep: 1}", "--set", "train.epochs=20"},
              lr);
    EXPECT_THAT(finished, Exits(1, "is not finite"));
    refused_saves += finished.err.find("is not saved, because buffers.") != std::string::npos ? 1 : 0;
    EXPECT_THAT(ssl_run({"export", lr, "--to", std::string(lr) + ".safetensors"}), Exits(0))
        << "export refuses what is not finite";
  }
  EXPECT_GT(refused_saves, 0);
}

TEST_F(Loop, KeepsMemoryThreadsAndFilesFlatOverThreeHundredEpochs) {
  write_images("train", 16);
  Process process(train_command(cues("on_step 50 wait, on_step 300 wait") + Words{"--set", "train.epochs=300"}),
                  path());
  const auto measure = [&](const std::string& step) {
    process.wait_until([&] {
      return exists("out/events.txt") && read("out/events.txt").ends_with("on_step " + step + "\nwaiting\n");
    });
    const std::string folder = "/proc/" + std::to_string(process.id());
    const std::string status = read(folder + "/status");
    return std::tuple(std::stol(status.substr(status.find("RssAnon:") + 8)), list(folder + "/task").size(),
                      list(folder + "/fd").size());
  };
  const auto [memory, threads, files] = measure("50");
  write("out/go", "");
  const auto [later_memory, later_threads, later_files] = measure("300");
  write("out/go", "");
  EXPECT_THAT(process.wait(), Exits(0));
  EXPECT_LT(later_memory - memory, 4096) << "kB";
  // A checkpoint may be being written and another deleted.
  EXPECT_LE(later_threads, threads + 2);
  EXPECT_LE(later_files, files + 4);
}

using Modules = Loop;

TEST_F(Modules, TakeAttributesByPatternWhateverTheirKind) {
  const Words plain = {"--set",     "optimizer={name: sgd, momentum: 0, lr: 0.5, weight_decay: 0}",
                       "--set",     "train.max_steps=1",
                       "--without", "lr_schedule"};
  const std::string frozen = "parameters.trunk.layer1.conv.weight";
  const std::string slowed = "parameters.head.layer1.linear.weight";
  EXPECT_THAT(train(plain + Words{"--set", "optimizer.lr=0"}, "start"), Exits(0));
  EXPECT_THAT(train(plain, "plain"), Exits(0));
  EXPECT_THAT(train(plain + Words{"--set",
                                  "modules={trunk: {frozen: yes}, trunk.layer4: {frozen: no}, '*.relu': {lr_scale: 9}, "
                                  "head.*: {lr_scale: 0.25}}"}),
              Exits(0));
  EXPECT_EQ(tensor("out", frozen), tensor("start", frozen));
  EXPECT_NE(tensor("plain", frozen), tensor("start", frozen));
  EXPECT_NE(tensor("out", "parameters.trunk.layer4.conv.weight"),
            tensor("start", "parameters.trunk.layer4.conv.weight"));
  const std::vector<float> start = tensor("start", slowed);
  const std::vector<float> whole_step = tensor("plain", slowed);
  const std::vector<float> quarter_step = tensor("out", slowed);
  for (size_t i = 0; i < start.size(); ++i)
    EXPECT_NEAR(quarter_step[i] - start[i], (whole_step[i] - start[i]) / 4, 1e-6);
}

TEST_F(Modules, ReachAParameterThatLiesInNoModuleOfItsOwn) {
  const auto one_step = [&](const std::string& out, const std::string& setting) {
    EXPECT_THAT(train({"--set", "trunk={name: vit_tiny, widths: null, width: 8, depth: 1, heads: 2}", "--set", setting,
                       "--set", "train.max_steps=1", "--set", "eval=off", "--no-rehearsal"},
                      out),
                Exits(0));
  };
  one_step("start", "optimizer.lr=0");
  one_step("one", "modules.trunk.pos_embed.frozen=true");
  one_step("all", "modules.trunk.*.frozen=true");
  EXPECT_EQ(tensor("one", "parameters.trunk.pos_embed"), tensor("start", "parameters.trunk.pos_embed"));
  EXPECT_NE(tensor("one", "parameters.trunk.cls_token"), tensor("start", "parameters.trunk.cls_token"));
  EXPECT_EQ(tensor("all", "parameters.trunk.cls_token"), tensor("start", "parameters.trunk.cls_token"));
}

TEST_F(Modules, RefuseAPatternThatMatchesNothing) {
  write("run.yaml", read("run.yaml") + "modules:\n  trunk.layer7: {frozen: true}\n");
  EXPECT_THAT(train(), Exits(2, "run.yaml:7: modules has the pattern 'trunk.layer7', which matches no module",
                             "closest: trunk.layer"));
}

TEST_F(Modules, SpareBiasesAndNormsFromDecayUnlessTold) {
  const auto one_step = [&](const std::string& out, const std::string& more) {
    EXPECT_THAT(train({"--set", "optimizer={name: sgd, lr: 0.1, " + more + "}", "--set", "train.max_steps=1"}, out),
                Exits(0));
  };
  one_step("none", "weight_decay: 0");
  one_step("usual", "weight_decay: 1");
  one_step("all", "weight_decay: 1, decay_biases_and_norms: true");
  const std::string norm = "parameters.trunk.layer2.bn.weight";
  EXPECT_EQ(tensor("usual", norm), tensor("none", norm));
  EXPECT_NEAR(tensor("all", norm)[0], tensor("none", norm)[0] - 0.1, 1e-6);
  EXPECT_NE(tensor("usual", "parameters.trunk.layer2.conv.weight"),
            tensor("none", "parameters.trunk.layer2.conv.weight"));
}

}  // namespace
}  // namespace support

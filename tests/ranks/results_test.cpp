// However many ranks there are, and whatever they split, the run is the same.
#include <set>
#include <sstream>

#include "tests/model/tiny.hpp"
#include "tests/ranks/rig.hpp"
#include "tests/support/build.hpp"
#include "tests/support/cues.hpp"

namespace {

using namespace support;
using testing::ElementsAre;
using testing::HasSubstr;

const Words kOneUpdate =
    sets({"train.max_steps=1", "eval=off", "optimizer={momentum: 0, lr: 0.1}"}) + Words{"--without", "lr_schedule"};

class SameRun : public Ranks {
 protected:
  void expect_alike(const Words& flags, const std::vector<Words>& modes, double tolerance = 2e-4) {
    ASSERT_THAT(train(flags + replicated(1), "one"), Exits(0));
    for (const Words& mode : modes) {
      const std::string out = "many" + std::to_string(outs_.size());
      outs_.push_back(out);
      ASSERT_THAT(train(flags + mode, out), Exits(0));
      expect_same_state(out, "one", tolerance);
      expect_same_metrics(out, "one", tolerance);
    }
  }

  Words outs_;
};

class EachMethod : public SameRun, public testing::WithParamInterface<std::string> {
 protected:
  static Words model() {
    const std::string& name = GetParam();
    if (name == "mae") {
      return sets(
          {"method={name: mae, hidden_size: , output_size: , decoder_width: 8, decoder_depth: 1, decoder_heads: 2}",
           "trunk={name: vit_tiny, widths: , patch_size: 4, width: 8, depth: 2, heads: 2, drop_path: 0.3}"});
    }
    if (core::needs_vit(name) || !core::has_key(name, "hidden_size")) {
      const std::string variant = name == "dinov2" ? ", centering: sinkhorn, separate_heads: true" : "";
      return sets(
          {"method=", "method=" + core::tiny_method(name, variant), "trunk=", "trunk=" + std::string(core::kTinyVit)});
    }
    Words keys = {"method.name=" + name};
    if (core::has_key(name, "predictor_size")) keys.emplace_back("method.predictor_size=16");
    if (core::has_key(name, "prototypes")) keys.emplace_back("method.prototypes=10");
    if (core::has_key(name, "queue_size")) keys.emplace_back("method.queue_size=32");
    return sets(keys);
  }
};

INSTANTIATE_TEST_SUITE_P(Ranks, EachMethod, core::every_method(), core::named_by_value);

// Three ranks divide neither the batch of 16 nor most of the weights.
TEST_P(EachMethod, OnePlainUpdateGivesTheSameWeights) {
  expect_alike(model() + kOneUpdate, {replicated(2), sharded(3)});
}

TEST_P(EachMethod, AccumulatesAndResumesExactlyWhenSharded) {
  const Words flags = model() + sharded(2) + sets({"train={max_steps: 3, accumulate: 2}", "eval=off"});
  ASSERT_THAT(train(flags + on_rank(), "whole"), Exits(0));
  ASSERT_THAT(train(flags + on_rank("on_step 1 1 term")), Exits(75));
  ASSERT_THAT(train(flags + on_rank("on_step 1 1 term")), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
}

class EachOptimizer : public SameRun, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Ranks, EachOptimizer, testing::Values("adamw, eps: 1e-3", "lars, trust: 0.02, lr: 1"),
                         [](const auto& each) { return each.param.substr(0, each.param.find(',')); });

TEST_P(EachOptimizer, WithActiveClippingGivesTheSameNormsAndWeights) {
  expect_alike(sets({"optimizer={name: " + GetParam() + "}", "plugins.grad_clip.max_norm=0.5", "train.max_steps=3",
                     "trunk.widths=[1, 5, 7, 11]", "eval=off"}),
               {replicated(2), sharded(2), sharded(3)});
  EXPECT_THAT(column("grad_norm", "one"), testing::Each(testing::Gt(0.5)));
}

// At seed 0, one ReLU's input is within rounding of zero with AVX2.
TEST_F(SameRun, WithCheckpointedBlocksFrozenOnesAndSomeKeptWhole) {
  expect_alike(kOneUpdate + sets({"trunk={name: resnet18, widths: , width: 4, small_stem: true, checkpointing: true}",
                                  "modules={trunk.layer2: {frozen: true}, trunk.layer3: {shard: false}}",
                                  "data.image_size=32", "train.accumulate=2", "seed=1"}),
               {replicated(2), sharded(3)}, 2e-3);
}

TEST_F(SameRun, WithAModelOfSeveralBlocksAndBuckets) {
  expect_alike(kOneUpdate + sets({"method={hidden_size: 2000, output_size: 1100}"}), {replicated(2), sharded(3)});
}

// A run's first pass has none before it to go by, so the step after the resume prefetches nothing.
TEST_F(Ranks, PrefetchingBlocksOfWeightsChangesNoBit) {
  const Words flags = sharded(2) + Words{"--plugins", test_hook("penalty")} +
                      sets({"method={name: byol, hidden_size: 2000, output_size: 1100, predictor_size: 1000}",
                            "train.max_steps=3", "eval=off"});
  ASSERT_THAT(train(flags + on_rank(), "whole"), Exits(0));
  ASSERT_THAT(train(flags + on_rank("on_step 2 1 term")), Exits(75));
  ASSERT_THAT(train(flags + on_rank("on_step 2 1 term")), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
}

// Each rank scores its share in several lots, and the outputs are too many to send to all at once.
TEST_F(SameRun, WithABatchOfThousands) {
  write_images("train", 2112);
  expect_alike(kOneUpdate + sets({"train.batch_size=2112", "method.output_size=128"}), {replicated(2)});
}

TEST_F(SameRun, WithAHookThatAddsToTheLossAndChangesWeights) {
  expect_alike(Words{"--plugins", test_hook("penalty")} + sets({"train={max_steps: 3, accumulate: 2}", "eval=off"}),
               {replicated(2), sharded(3)});
}

TEST_F(SameRun, WithEveryStockHook) {
  const Words flags =
      on_rank("on_batch 6 0 poison") + sets({"plugins.on_rank.inputs=inputs.view0"}) + repeatable_stock_hooks();
  expect_alike(
      flags + sets({"train.epochs=3", "optimizer.lr=0.002", "plugins.checkpoint={every_steps: 2, monitor: knn/top1}",
                    "plugins.plateau={patience: 0, min_delta: 9}", "plugins.freeze.until_step=3",
                    "plugins.schedule.end_factor=5", "plugins.rollback.every_steps=2", "plugins.ema.momentum=0.5",
                    "plugins.collapse_check.every_steps=1", "plugins.time_limit.limit=1h"}),
      {Words{"--ranks", "2"}, Words{"--ranks", "3"} + sets({"train.parallel=shard"})});
  const auto rates = [&](const std::string& out) {
    std::vector<double> all;
    for (const Json& epoch : Json(summary(out).at("history"))) all.push_back(epoch.at("lr"));
    return all;
  };
  EXPECT_EQ(summary("one").at("metrics").at("rollbacks"), 1);
  EXPECT_EQ(rates("one").size(), 3);
  for (const std::string& out : outs_) {
    EXPECT_EQ(rates(out), rates("one"));
    EXPECT_EQ(read(out + "/model_summary.txt"), read("one/model_summary.txt"));
    EXPECT_EQ(list(out + "/checkpoints"), list("one/checkpoints"));
    EXPECT_EQ(fs::read_symlink(path(out + "/checkpoints/best")), fs::read_symlink(path("one/checkpoints/best")));
    EXPECT_EQ(list(out + "/tensorboard").size(), 1);
    EXPECT_THAT(list(out), testing::IsSupersetOf(list("one")));
  }
}

TEST_F(SameRun, WithAnOverflowInFp16) {
  const Words flags = sets({"train={precision: fp16, loss_scale: 1e9, max_steps: 2}", "eval=off"});
  ASSERT_THAT(train(flags + on_rank() + sharded(2)), Exits(0));
  for (const int rank : {0, 1}) EXPECT_THAT(seen(rank, "on_skip"), ElementsAre("1", "2"));
  EXPECT_THAT(column("loss_scale"), ElementsAre(1e9, 5e8));
}

TEST_F(Ranks, SchedulesReachTheirEndThoughNothingDividesEvenly) {
  write_images("train", 107);
  ASSERT_THAT(train(replicated(2) + sets({"train={batch_size: 21, accumulate: 3, epochs: 1}", "eval=off",
                                          "plugins.lr_schedule.end_factor=0.25",
                                          "plugins.schedule={knob: temperature, end_factor: 2}"})),
              Exits(0));
  ASSERT_EQ(column("lr").size(), 5);
  EXPECT_DOUBLE_EQ(column("lr").back(), 0.0025);
}

TEST_F(SameRun, EvaluatesEachOf101ImagesOnce) {
  write_images("test", 101, 12, 2);
  expect_alike(on_rank() + sets({"train.max_steps=1"}), {replicated(2), replicated(3), sharded(3)});
  EXPECT_EQ(column("knn/top1", "one").size() + column("linear/top1", "one").size(), 2);
  for (const std::string& out : outs_) {
    for (const int rank : {0, 1}) EXPECT_THAT(seen(rank, "on_eval", out), ElementsAre("1 101"));
  }
}

TEST_F(SameRun, EvaluatesFewerImagesThanRanks) {
  write_images("test", 2, 12, 2);
  expect_alike(sets({"train.max_steps=1"}), {sharded(3)});
}

TEST_F(Ranks, ACheckpointResumesOnOtherRanksWithNoImageLostOrRepeated) {
  const Words flags = on_rank("on_step 2 0 term") + sets({"train.epochs=1", "eval=off", "plugins.ema.momentum=0.5"});
  ASSERT_THAT(
      train(on_rank() + sets({"train.epochs=1", "eval=off", "plugins.ema.momentum=0.5"}) + replicated(1), "whole"),
      Exits(0));
  int number = 0;
  for (const auto& [first, then, ranks] : {std::tuple{replicated(2), replicated(1), 2},
                                           {replicated(2), sharded(3), 3},
                                           {sharded(2), replicated(1), 2},
                                           {sharded(2), replicated(3), 3}}) {
    const std::string out = "out" + std::to_string(++number);
    ASSERT_THAT(train(flags + first, out), Exits(75));
    ASSERT_THAT(train(flags + then, out), Exits(0, "resuming after step 2"));
    std::multiset<int> indices;
    for (int rank = 0; rank < ranks; ++rank) {
      for (const std::string& line : seen(rank, "on_batch", out)) {
        std::istringstream numbers(line.substr(line.find(' ')));
        indices.insert(std::istream_iterator<int>(numbers), {});
      }
    }
    EXPECT_EQ(indices.size(), 64);
    EXPECT_EQ(std::set<int>(indices.begin(), indices.end()).size(), 64);
    expect_same_state(out, "whole");
  }
}

TEST_F(Ranks, AHookCanKeepAStateOnEachRank) {
  const Words flags = on_rank("on_step 3 0 term") + Words{"--plugins", test_hook("own_state")} + sets({"eval=off"});
  ASSERT_THAT(train(flags + Words{"--ranks", "2"}), Exits(75));
  EXPECT_THAT(train(flags + replicated(3)), Exits(2, "keeps a state on each of 3 ranks", "--reset-state placed"));
  EXPECT_THAT(train(flags + replicated(2)), Exits(0, "\nplaced: counted 8", "rank 1: placed: counted 16"));
}

TEST_F(Ranks, OneRankSpeaksForAll) {
  const Finished run = train(on_rank("on_step 2 -1 warn, on_step 3 1 warn") + replicated(2) + sets({"eval=off"}));
  const auto count = [&](const std::string& text) {
    size_t found = 0;
    for (size_t at = 0; (at = (run.out + run.err).find(text, at)) != std::string::npos; ++at) ++found;
    return found;
  };
  EXPECT_EQ(count("warning: on_rank: on cue"), 2) << run;
  EXPECT_THAT(run.err, HasSubstr("rank 1: warning: on_rank: on cue"));
  EXPECT_EQ(count("step 1/8") + count("finished after") + count("2 replicated ranks"), 3) << run;
}

}  // namespace

// train.sync_batch_norm: false.
#include "core/store/checkpoint.hpp"
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;

const Words kUnsynced = sets({"train.sync_batch_norm=false"});

class OwnBatchNorm : public Ranks {
 protected:
  std::vector<float> saved(const std::string& out, const std::string& name) const {
    const core::Checkpoint checkpoint = core::find_checkpoint(path(out));
    const core::TensorView& tensor = checkpoint.content.tensors.at(name);
    return {tensor.floats(), tensor.floats() + tensor.count()};
  }
};

// A micro-batch is normalised alone too.
TEST_F(OwnBatchNorm, TwoRanksTrainAsOneWithTwoMicroBatches) {
  const Words flags = sets({"train.max_steps=2", "eval=off"});
  const std::string weight = "parameters.trunk.layer1.conv.weight";
  ASSERT_THAT(train(flags + replicated(1) + sets({"train.accumulate=2"}), "halves"), Exits(0));
  ASSERT_THAT(train(flags + replicated(2), "synced"), Exits(0));
  const auto near_halves = testing::Pointwise(testing::FloatNear(1e-5), saved("halves", weight));
  EXPECT_THAT(saved("synced", weight), testing::Not(near_halves));
  EXPECT_THAT(read("synced/config.yaml"), testing::Not(testing::HasSubstr("sync_batch_norm")));
  for (const auto& [mode, out] : {std::pair{replicated(2), "replicated"}, {sharded(2), "sharded"}}) {
    ASSERT_THAT(train(flags + kUnsynced + mode, out), Exits(0));
    EXPECT_THAT(saved(out, weight), near_halves);
    expect_same_metrics(out, "halves");
  }
}

// No BatchNorm comes before the first, so the mean of the ranks' means is that of the whole batch.
TEST_F(OwnBatchNorm, RunningStatisticsAreTheMeanOfTheRanks) {
  const Words flags = sets({"train.max_steps=1", "eval=off"}) + replicated(2);
  const std::string mean = "buffers.trunk.layer1.bn.running_mean";
  ASSERT_THAT(train(flags, "synced"), Exits(0));
  ASSERT_THAT(train(flags + kUnsynced), Exits(0));
  EXPECT_THAT(saved("out", mean), testing::Pointwise(testing::FloatNear(1e-6), saved("synced", mean)));
}

// Only rank 0's buffers are saved.
TEST_F(OwnBatchNorm, ResumesExactlyAfterASkip) {
  const Words flags = kUnsynced + replicated(3) + sets({"train={max_steps: 4, accumulate: 2}", "eval=off"});
  ASSERT_THAT(train(flags + on_rank("on_loss 2 1 skip"), "whole"), Exits(0));
  for (const int status : {75, 0})
    ASSERT_THAT(train(flags + on_rank("on_loss 2 1 skip, on_step 3 1 term")), Exits(status));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
}

TEST_F(OwnBatchNorm, ARankNeedsTwoImages) {
  const Words flags = kUnsynced + Words{"--ranks", "3"} + sets({"train.max_steps=1", "eval=off"});
  EXPECT_THAT(train(flags + sets({"train.batch_size=5"})),
              Exits(2, "train.sync_batch_norm is false", "at least two for each of the 3 ranks"));
  EXPECT_FALSE(exists("out"));
  EXPECT_THAT(train(flags + sets({"train.batch_size=6"})), Exits(0));
}

TEST_F(OwnBatchNorm, MocoWarnsThatItDoesNotShuffle) {
  EXPECT_THAT(train(kUnsynced + replicated(2) + sets({"method={name: moco, queue_size: 32}", "train.max_steps=1"})),
              Exits(0, "moco does not shuffle its keys"));
}

}  // namespace

// Runs on real GPUs, held to the same runs on the CPU. They are skipped where there are too few.
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;

const Words kOnGpu = sets({"train.device=cuda"});

class Gpu : public Ranks {
 protected:
  void SetUp() override {
    // Convolutions in fp32 would otherwise round their inputs to ten bits.
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    if (!has_gpus(1)) GTEST_SKIP() << "there is no GPU, or this is no CUDA build";
  }

  bool has_gpus(int count) const {
    const Finished run =
        train(kOnGpu + replicated(count) + sets({"train.max_steps=1", "eval=off"}), "probe" + std::to_string(count));
    return run.status != 2 || run.err.find("train.device is cuda, and") == std::string::npos;
  }

  void expect_as_on_the_cpu(const Words& flags, const Words& mode = {}) {
    const std::string out = "gpu" + std::to_string(++runs_);
    ASSERT_THAT(train(flags + replicated(1), out + "-cpu"), Exits(0));
    ASSERT_THAT(train(flags + kOnGpu + mode, out), Exits(0, "a GPU"));
    expect_same_state(out, out + "-cpu", 2e-3);
    expect_same_metrics(out, out + "-cpu", 2e-3);
  }

  int runs_ = 0;
};

const Words kBusy =
    Words{"--plugins", "grad_clip,ema,collapse_check,rollback,report,model_summary," + test_hook("penalty")} +
    sets({"train.max_steps=3"});

TEST_F(Gpu, TrainsAsTheCpuDoesWithHooksThatKnowNothingOfIt) {
  for (const char* optimizer : {"sgd", "adamw, eps: 1e-3", "lars"})
    expect_as_on_the_cpu(kBusy + sets({std::string("optimizer={name: ") + optimizer + "}"}));
}

TEST_F(Gpu, ResumesExactlyInEachPrecision) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    const Words flags = kOnGpu + sets({"train.precision=" + precision});
    ASSERT_THAT(train(flags + on_rank(), precision + "-whole"), Exits(0));
    for (const int status : {75, 0}) ASSERT_THAT(train(flags + on_rank("on_step 3 0 term"), precision), Exits(status));
    EXPECT_EQ(fingerprint(precision), fingerprint(precision + "-whole"));
  }
}

TEST_F(Gpu, ANanFailsTheRunWithDiagnostics) {
  EXPECT_THAT(train(kOnGpu + on_rank("on_batch 3 0 poison") + sets({"plugins.on_rank.inputs=inputs.view0"})),
              Exits(1, "not finite at step 3"));
  EXPECT_TRUE(exists("out/diagnostics/step-3-non-finite/outputs.safetensors"));
}

TEST_F(Gpu, TwoTrainTogetherOverNccl) {
  if (!has_gpus(2)) GTEST_SKIP() << "there is only one GPU";
  for (const Words& mode : {replicated(2), sharded(2)}) expect_as_on_the_cpu(kBusy, mode);
}

TEST_F(Ranks, AGpuThatIsNotThereIsRefusedBeforeTraining) {
  EXPECT_THAT(ssl_run(Words{"run.yaml", "--out", "out"} + kOnGpu, {"CUDA_VISIBLE_DEVICES="}),
              Exits(2, "train.device is cuda, and"));
  EXPECT_FALSE(exists("out"));
}

}  // namespace

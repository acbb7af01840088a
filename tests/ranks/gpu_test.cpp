// What needs no GPU. The runs on real ones are in tests/gpu/.
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;

TEST_F(Ranks, AGpuThatIsNotThereIsRefusedBeforeTraining) {
  EXPECT_THAT(ssl_run(Words{"run.yaml", "--out", "out"} + sets({"train.device=cuda"}), {"CUDA_VISIBLE_DEVICES="}),
              Exits(2, "train.device is cuda, and"));
  EXPECT_FALSE(exists("out"));
}

TEST_F(Ranks, CheckSaysForWhichHooksAGpuWaits) {
  const Words check = Words{"check", "run.yaml"} + sets({"train.device=auto"});
  const Finished plain = ssl_run(check);
  EXPECT_THAT(plain, Exits(0, "the forward and the backward pass are a CUDA graph each"));
  EXPECT_THAT(plain.out, testing::Not(testing::HasSubstr("it waits")));
  EXPECT_THAT(ssl_run(check + Words{"--plugins", "grad_clip," + test_hook("penalty")}),
              Exits(0, "waits before the backward pass, for penalty", "waits before the update, for grad_clip"));
}

TEST_F(Ranks, GraphsThatARunCannotHaveAreRefusedOnlyIfTheyWereAskedFor) {
  const Words check = Words{"check", "run.yaml"} + replicated(2) + sets({"train.device=auto"});
  EXPECT_THAT(ssl_run(check + sets({"train.graphs=auto"})),
              Exits(0, "no CUDA graphs: they are made only for a single"));
  EXPECT_THAT(ssl_run(check + sets({"train.graphs=true"})),
              Exits(2, "train.graphs is true, and this run can have no CUDA graphs", "set train.graphs to auto"));
  EXPECT_THAT(ssl_run(check + sets({"train.graphs=sometimes"})), Exits(2, "true or false, or auto"));
}

}  // namespace

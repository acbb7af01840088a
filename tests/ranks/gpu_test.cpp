// What needs no GPU. The runs on real ones are in tests/gpu/.
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;

TEST_F(Ranks, AGpuThatIsNotThereIsRefusedBeforeTraining) {
  EXPECT_THAT(ssl_run(Words{"run.yaml", "--out", "out"} + sets({"train.device=cuda"}), {"CUDA_VISIBLE_DEVICES="}),
              Exits(2, "train.device is cuda, and"));
  EXPECT_FALSE(exists("out"));
}

}  // namespace

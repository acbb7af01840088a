// Each hook of examples/hooks does what it says.
#include "tests/steering/rig.hpp"

namespace support {
namespace {

using Examples = Steering;

class EachExample : public Steering, public testing::WithParamInterface<std::string> {};

Words example_files() {
  Words files;
  for (const fs::path& file : fs::directory_iterator(SSLRUN_SOURCE_DIR "/examples/hooks")) {
    if (file.extension() == ".c" || file.extension() == ".cpp") files.push_back(file.filename());
  }
  return files;
}

INSTANTIATE_TEST_SUITE_P(Examples, EachExample, testing::ValuesIn(example_files()),
                         [](const auto& each) { return fs::path(each.param).stem().string(); });

TEST_P(EachExample, IsShortPassesValidateAndResumesExactly) {
  const std::string name = fs::path(GetParam()).stem();
  EXPECT_LT(std::ranges::count(read(SSLRUN_SOURCE_DIR "/examples/hooks/" + GetParam()), '\n'), 100);
  EXPECT_THAT(ssl_run({"validate", test_hook(name)}), Exits(0));
  expect_exact_resume(hook(name) + sets({"train.accumulate=2"}));
}

TEST_F(Examples, GradualUnfreezingThawsFromTheLastLayer) {
  ASSERT_THAT(train(kQuick + kEachStep + hook("gradual_unfreezing") + sets({"train.epochs=3"})), Exits(0));
  for (int epoch = 1; epoch <= 3; ++epoch) {
    for (int layer = 1; layer <= 4; ++layer) {
      const std::string module = "trunk.layer" + std::to_string(layer);
      for (const std::string& name :
           {"parameters." + module + ".conv.weight", "buffers." + module + ".bn.running_mean"})
        EXPECT_EQ(at_step((4 * epoch) - 3, name) != at_step((4 * epoch) - 2, name), layer > 5 - epoch) << name << epoch;
    }
  }
}

TEST_F(Examples, ProgressiveResizingGrowsTheImagesAtEachEpoch) {
  ASSERT_THAT(train(kQuick + hook("progressive_resizing") + hook("steer", "watch: inputs.view0") +
                    sets({"train={epochs: 4, batch_size: 32}"})),
              Exits(0));
  Numbers sides;
  for (const Numbers& shape : seen_of("inputs.view0", "out", "shape")) sides.push_back(shape.at(2));
  EXPECT_THAT(sides, testing::ElementsAre(6, 6, 9, 9, 11, 11, 12, 12));
}

TEST_F(Examples, MixupBlendsEachImageWithTheNextByOneShare) {
  const Words flags = kQuick + hook("steer", "watch: inputs.*") + sets({"method.views=[[], []]"});
  ASSERT_THAT(train(flags + hook("mixup", "alpha: 5")), Exits(0));
  const Numbers mixed = seen_of("inputs.view0").at(0);
  const Numbers plain = seen_of("inputs.view1").at(0);
  constexpr size_t kSize = 144;
  for (size_t first = 0; first < plain.size(); first += kSize) {
    const auto towards = [&](size_t i) { return plain[(i + kSize) % plain.size()] - plain[i]; };
    size_t widest = first;
    for (size_t i = first; i < first + kSize; ++i)
      widest = std::abs(towards(i)) > std::abs(towards(widest)) ? i : widest;
    const double share = (mixed[widest] - plain[widest]) / towards(widest);
    EXPECT_NEAR(share, 0.26, 0.24);
    for (size_t i = first; i < first + kSize; ++i) ASSERT_NEAR(mixed[i], plain[i] + (share * towards(i)), 1e-4);
  }
}

TEST_F(Examples, WeightAveragingGivesTheMeanOfTheLastEpochsAndIsExported) {
  ASSERT_THAT(train(kQuick + kEachStep + hook("weight_averaging", "start_at: 0.25") + sets({"train.epochs=4"})),
              Exits(0));
  const std::string name = "parameters.trunk.layer1.conv.weight";
  std::vector<float> mean = at_step(8, name);
  for (size_t i = 0; i < mean.size(); ++i) mean[i] = (mean[i] + at_step(12, name)[i] + at_step(16, name)[i]) / 3;
  EXPECT_THAT(tensor("out", "copies.weight_averaging.average." + name),
              testing::Pointwise(testing::FloatNear(1e-6), mean));
  EXPECT_THAT(ssl_run({"export", "out", "--from", "weight_averaging", "--to", "average.safetensors"}), Exits(0));
}

TEST_F(Examples, PruningLeavesItsShareOfZerosAlsoWhenSharded) {
  expect_same_when_sharded(hook("pruning", "sparsity: 0.7"));
  std::vector<float> weights;
  for (const char layer : {'1', '2', '3', '4'})
    std::ranges::copy(tensor("two", std::string("parameters.trunk.layer") + layer + ".conv.weight"),
                      std::back_inserter(weights));
  EXPECT_NEAR(std::ranges::count(weights, 0), 0.7 * static_cast<double>(weights.size()), 1);
}

TEST_F(Examples, AnAuxiliaryHeadIsTrainedAndTrainsTheTrunkAlsoWhenSharded) {
  expect_same_when_sharded(hook("auxiliary_head"));
  // With the method's own loss at nothing, only the head's term can move the trunk.
  ASSERT_THAT(train(kQuick + hook("auxiliary_head", "loss_weight: 1") + hook("steer", "factors: [0]") +
                    sets({"train.epochs=10", "optimizer.lr=0.1", "method.views=[[], []]"})),
              Exits(0));
  EXPECT_GT(column("loss").front(), 1);
  EXPECT_LT(column("loss").back(), 0.1);
  EXPECT_NEAR(column("auxiliary/loss").back(), column("loss").back(), 1e-6);
}

}  // namespace
}  // namespace support

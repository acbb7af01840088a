// The trunks, against recorded features, and against themselves with other options.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>
#include <deque>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/model/check.hpp"
#include "core/model/encoder.hpp"
#include "core/model/weights.hpp"
#include "tests/model/near.hpp"
#include "tests/model/references.hpp"
#include "tests/model/tiny.hpp"

namespace core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// This and `filled` have their twins in tools/references/trunks.py.
std::vector<float> pattern(const std::string& name, int64_t count, double factor = 1, double shift = 0) {
  constexpr int64_t kPeriod = 10007;
  int64_t offset = 0;
  for (int64_t i = 0; i < std::ssize(name); ++i) offset += (i + 1) * name[i];
  std::vector<float> values(count);
  for (int64_t i = 0; i < std::min(count, kPeriod); ++i) {
    const int64_t place = (offset + i) % kPeriod;
    const double value = (2 * static_cast<double>(place * place * place % kPeriod) / kPeriod) - 1;
    values[i] = static_cast<float>(shift + (factor * value));
  }
  for (int64_t i = kPeriod; i < count; i += kPeriod)
    std::copy_n(values.data(), std::min(kPeriod, count - i), &values[i]);
  return values;
}

std::vector<float> filled(const std::string& name, const Shape& shape) {
  const int64_t count = TensorView{.shape = shape}.count();
  if (shape.size() == 2 || shape.size() == 4)
    return pattern(name, count, std::sqrt(3 * static_cast<double>(shape[0]) / static_cast<double>(count)));
  return pattern(name, count, 0.25, name.ends_with("weight") || name.ends_with("running_var") ? 1 : 0);
}

std::vector<float> features_of(const std::string& trunk, int64_t channels, int64_t size,
                               const std::optional<Weights>& weights = {}) {
  const auto make = *static_cast<const MakeEncoder*>(symbol_of_engine("sslrun_make_encoder"));
  const std::unique_ptr<Encoder> encoder = make(settings_of("{trunk: " + trunk + "}"), {channels, size, 1}, weights);
  const int64_t row = size * channels;
  std::vector<float> pixels = pattern("images", 2 * size * row);
  std::vector<float> features(2 * encoder->feature_size());
  encoder->embed({pixels.data(), Element::kFloat32, {2, channels, size, size}, {size * row, 1, row, channels}},
                 features.data());
  return features;
}

auto is_recorded(const std::string& name) {
  const TensorView& expected = references().tensors.at(name);
  return testing::Pointwise(testing::FloatNear(1e-4),
                            std::vector(expected.floats(), expected.floats() + expected.count()));
}

TEST(Trunks, HaveTheNamesShapesAndFeaturesOfTorchvisionAndTimm) {
  const Names cases = reference_cases("trunks");
  ASSERT_EQ(cases.size(), 9);
  for (const std::string& prefix : cases) {
    SCOPED_TRACE(prefix);
    const Json recorded = Json::parse(reference_text(prefix + "config"));
    const std::string keys = recorded["trunk"].dump();
    const Component trunk = settings_of("{trunk: " + keys + "}").trunk;
    const Layout layout = layout_of(trunk, recorded["channels"], recorded["size"]).value();
    std::string lines;
    for (const auto& [name, shape] : layout) lines += fmt::format("{} {}\n", name, shape);
    EXPECT_EQ(digest_of({lines}), reference_text(prefix + "layout"));

    Weights weights;
    std::deque<std::vector<float>> memory;
    const Layout stored = layout_of(trunk, recorded["channels"], recorded["weights_size"]).value();
    for (const auto& [name, shape] : stored) {
      if (shape.empty()) continue;
      const std::vector<float>& values = memory.emplace_back(filled(name, shape));
      weights.tensors[name] = {
          "F32", shape, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}};
    }
    EXPECT_THAT(features_of(keys, recorded["channels"], recorded["size"], weights), is_recorded(prefix + "features"));
  }
}

const Names kTinyTrunks = {"{name: convnet, widths: [4, 5, 6, 7]}", "{name: resnet18, width: 2, small_stem: true}",
                           "{name: resnet50, width: 2}", kTinyVit};

TEST(Trunks, StartUpKnowsTheVeryTensorsThatTheEngineMakes) {
  for (const std::string& trunk : kTinyTrunks) {
    const Rig rig("{trunk: " + trunk + "}", 5);
    Layout made;
    for (const auto& [name, values] : rig.snapshot({"parameters.trunk.", "buffers.trunk."}))
      made[name.substr(name.find(".trunk.") + 7)] = rig.view(name).shape;
    EXPECT_EQ(layout_of(rig.settings.trunk, 5, 12), made) << trunk;
  }
}

TEST(Trunks, CheckpointingChangesNoGradientAndNoStatistic) {
  for (const std::string& trunk : kTinyTrunks) {
    const std::string start = "{method: " + tiny_method("dino") + ", trunk: " + trunk.substr(0, trunk.size() - 1);
    Rig plain(start + "}}");
    Rig lean(start + ", checkpointing: true}}");
    EXPECT_EQ(lean.run_backward().loss, plain.run_backward().loss) << trunk;
    EXPECT_TRUE(is_near(lean.snapshot({"gradients."}), plain.snapshot({"gradients."}), 1e-5)) << trunk;
    EXPECT_EQ(lean.snapshot({"buffers."}), plain.snapshot({"buffers."})) << trunk;
  }
}

TEST(Trunks, AResNetTrainsInSixteenBits) {
  const std::string start =
      "{trunk: {name: resnet18, width: 4, zero_init_residual: true}, train: {loss_scale: 1, precision: ";
  const double expected = Rig(start + "fp32}}", 3, 24).step().loss;
  for (const char* precision : {"bf16", "fp16"}) {
    Rig rig(start + precision + "}}", 3, 24);
    EXPECT_THAT(rig.values("parameters.trunk.layer2.0.bn2.weight"), testing::Each(0));
    EXPECT_NEAR(rig.step().loss, expected, 0.1 * expected) << precision;
    EXPECT_THAT(rig.values("parameters.trunk.layer2.0.bn2.weight"), testing::Contains(testing::Ne(0))) << precision;
  }
}

TEST(Trunks, DropPathSkipsBranchesOfTheStudentInTrainingOnly) {
  const auto make = [](const std::string& rate) {
    return Rig("{method: " + tiny_method("byol") + ", train: {batch_size: 200}," +
               " trunk: {name: vit_tiny, patch_size: 6, width: 4, depth: 2, heads: 1, drop_path: " + rate + "}}");
  };
  Rig rig = make("0.5");
  const auto skipped = [&](const std::string& blocks) {
    const Values input = rig.values("activations." + blocks + ".0");
    const Values output = rig.values("activations." + blocks + ".1");
    int count = 0;
    for (size_t first = 0; first < input.size(); first += input.size() / 400)
      count += input[first] == output[first] ? 1 : 0;
    return count;
  };
  for (const char* module : {"trunk.blocks.0", "trunk.blocks.1", "teacher.trunk.blocks.0", "teacher.trunk.blocks.1"})
    rig.engine->watch(rig.id(std::string("activations.") + module));
  rig.run_backward();
  EXPECT_NEAR(skipped("trunk.blocks"), 400.0 / 4, 30);  // both of its branches
  EXPECT_EQ(skipped("teacher.trunk.blocks"), 0);
  EXPECT_EQ(rig.embed(rig.views[0]), make("0").embed(rig.views[0]));
}

TEST(Trunks, AVitLearnsTheSameWhetherOrNotItsLastPatchesAreComputed) {
  const std::string config = "{method: " + tiny_method("dino") + ", trunk: " + kTinyVit + "}";
  Rig lean(config);
  Rig watched(config);
  watched.engine->watch(watched.id("activations.trunk.norm"));
  EXPECT_NEAR(lean.run_backward().loss, watched.run_backward().loss, 1e-5);
  EXPECT_EQ(watched.view("activations.trunk.norm").shape, (Shape{16, 10, 8}));
  EXPECT_TRUE(is_near(lean.snapshot({"gradients."}), watched.snapshot({"gradients."}), 1e-5));
}

TEST(Trunks, AVitLearnsTheSameWhetherOrNotItsLastUnhiddenPatchesAreComputed) {
  for (const std::string keys :
       {"width: 8, heads: 2, registers: 2, drop_path: 0.5", "width: 8, heads: 2, positions: rope, checkpointing: true",
        "width: 32, heads: 1, layer_scale: 0.1, drop_path: 0.5"}) {
    const std::string config =
        "{method: " + tiny_method("dinov2") + ", trunk: {name: vit_tiny, patch_size: 4, depth: 2, " + keys + "}}";
    Rig lean(config);
    Rig watched(config);
    for (const std::string trunk : {"trunk", "teacher.trunk"})
      watched.engine->watch(watched.id("activations." + trunk + ".norm"));
    EXPECT_NEAR(lean.run_backward().loss, watched.run_backward().loss, 1e-5);
    EXPECT_EQ(watched.view("activations.teacher.trunk.norm").shape.front(), 16);
    EXPECT_TRUE(is_near(lean.snapshot({"gradients."}), watched.snapshot({"gradients."}), 1e-5)) << keys;
  }
}

TEST(Trunks, WatchingAVitsEarlierBlocksChangesNoBit) {
  const std::string config = "{trunk: {name: vit_tiny, patch_size: 4, width: 32, depth: 2, heads: 1}}";
  Rig plain(config);
  Rig watched(config);
  watched.engine->watch(watched.id("activations.trunk.blocks.0.attn"));
  plain.step();
  watched.step();
  EXPECT_EQ(watched.state(), plain.state());
}

TEST(Trunks, ViewsThatGoThroughAVitTogetherKeepTheirOwnFeaturesAndOrder) {
  Rig rig("{method: " + tiny_method("dino") +
          ", trunk: {name: vit_tiny, patch_size: 4, width: 32, depth: 2, heads: 1}}");
  rig.run_backward();
  Values alone;
  for (const TensorView& view : rig.views) std::ranges::copy(rig.embed(view), std::back_inserter(alone));
  EXPECT_THAT(rig.values("outputs.features"), testing::Pointwise(testing::DoubleNear(1e-5), alone));
}

TEST(Trunks, EachViewHasBatchNormsStatisticsToItself) {
  Rig rig("{trunk: {name: resnet18, width: 4}}");
  rig.run_backward();
  for (const auto& [name, counts] : rig.snapshot({"buffers."})) {
    if (name.ends_with("num_batches_tracked")) {
      EXPECT_EQ(counts, Values{2}) << name;
    }
  }
}

class Script : public testing::Test {
 protected:
  std::string trunk(const std::string& name = "scripted") const {
    write_file(folder_.path() / name, {reference_text("scripts/" + name)});
    return "{name: torchscript, file: '" + (folder_.path() / name).string() + "'}";
  }

 private:
  ScratchFolder folder_;
};

TEST_F(Script, GivesPyTorchsFeatures) { EXPECT_THAT(features_of(trunk(), 1, 12), is_recorded("scripts/features")); }

TEST_F(Script, TrainsWithATeacherInEachPrecisionAndRepeatsItsDropout) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    const std::string config = "{method: " + tiny_method("byol") + ", trunk: " + trunk() +
                               ", train: {loss_scale: 1, precision: " + precision + "}}";
    Rig rig(config, 1);
    Rig other(config, 1);
    const Snapshot before = rig.snapshot({"parameters.trunk.", "buffers.trunk.", "buffers.teacher.trunk."});
    ASSERT_EQ(before.size(), 18);
    rig.step();
    other.step();
    EXPECT_EQ(rig.state(), other.state()) << precision;
    for (const auto& [name, values] : before) EXPECT_NE(rig.values(name), values) << precision << " " << name;
  }
}

TEST_F(Script, ItsTeacherHasNoDropout) {
  const auto teachers_features = [&](uint64_t key) {
    Rig rig("{method: " + tiny_method("byol") + ", trunk: " + trunk() + "}", 1);
    for (const char* name : {"activations.trunk", "activations.teacher.trunk"}) rig.engine->watch(rig.id(name));
    rig.on_views = [&] { rig.engine->begin_step({rig.views, std::vector<uint64_t>(rig.views[0].shape[0], key)}); };
    rig.run_backward();
    return std::pair{rig.values("activations.teacher.trunk"), rig.values("activations.trunk")};
  };
  EXPECT_EQ(teachers_features(1).first, teachers_features(2).first);
  EXPECT_NE(teachers_features(1).second, teachers_features(2).second);
}

TEST_F(Script, ItsStatisticsSeeEachPartOnceAndNothingOfEvaluation) {
  Rig rig("{trunk: " + trunk() + ", train: {accumulate: 2}}", 1);
  rig.step();
  rig.embed(rig.views[0]);
  EXPECT_THAT(rig.values("buffers.trunk.1.num_batches_tracked"), testing::ElementsAre(2 * 2));
}

TEST_F(Script, OneThatCannotBeTrainedIsRefusedWithTheCause) {
  EXPECT_THAT(
      [&] { features_of(trunk(), 3, 12); },
      ThrowsMessage<Refusal>(testing::AllOf(HasSubstr("fails on images of [2, 3, 12, 12]"), HasSubstr("channels"))));
  EXPECT_THAT([&] { features_of(trunk("frozen"), 1, 12); }, ThrowsMessage<Refusal>(HasSubstr("has no parameters")));
  EXPECT_THAT([&] { features_of(trunk("traced_in_training"), 1, 12); },
              ThrowsMessage<Refusal>(HasSubstr("torch.jit.trace fixes the mode")));
}

}  // namespace
}  // namespace core

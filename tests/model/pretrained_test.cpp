// Weights as other libraries and trainers save them, and as they take them back.
#include <cstring>

#include "core/base/text.hpp"
#include "core/data/random.hpp"
#include "core/model/trunk_keys.hpp"
#include "core/store/torch_file.hpp"
#include "tests/ranks/rig.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

const std::string kSaved = SSLRUN_SOURCE_DIR "/tests/model/saved/";

class Pretrained : public Workspace {
 protected:
  Pretrained() {
    write("run.yaml", "data: {train: " + kSaved +
                          "images.npy}\noptimizer: {lr: 1e-4}\n"
                          "train: {batch_size: 2, epochs: 2, precision: fp32, threads: 1}\n");
  }

  static Words from(const std::string& name) { return sets({"trunk.weights=" + kSaved + name}); }
  Finished checked(const Words& flags) const { return ssl_run(Words{"check", "run.yaml", "--out", "out"} + flags); }

  std::vector<double> floats_in(const std::string& file) const {
    const std::string rows = read(file).substr(128);
    std::vector<float> values(rows.size() / sizeof(float));
    std::memcpy(values.data(), rows.data(), rows.size());
    return {values.begin(), values.end()};
  }

  std::vector<double> embedded(const std::string& subject, const Words& flags = {}) const {
    EXPECT_THAT(
        ssl_run(Words{"embed", subject, "--data", kSaved + "images.npy", "--to", "f.npy", "--overwrite"} + flags),
        Exits(0));
    return floats_in("f.npy");
  }

  std::vector<double> recorded(const std::string& name) const {
    return Json::parse(read(kSaved + "features.json")).at(name);
  }
};

class EachSavedModel : public Pretrained, public testing::WithParamInterface<std::string> {};

TEST_P(EachSavedModel, TellsItsTrunkAndNormalizationAndGivesItsMakersFeatures) {
  EXPECT_THAT(embedded("run.yaml", from(GetParam())), Pointwise(DoubleNear(1e-4), recorded(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(Pretrained, EachSavedModel,
                         testing::Values("vit", "dinov2", "dinov2_registers", "dinov3", "dinov3_gated_in_shards",
                                         "resnet", "timm_registers.safetensors", "timm_dinov3.safetensors",
                                         "dinov2.pth", "dino.pth", "torchvision_vit.pth", "lightly.ckpt",
                                         "solo_learn.ckpt", "vissl.torch"),
                         [](const auto& each) {
                           return std::to_string(each.index) + "_" + fs::path(each.param).stem().string();
                         });

class EachExport : public EachSavedModel {};

TEST_P(EachExport, HasTheNamesOfTransformersAndComesBackWithTheSameFeatures) {
  ASSERT_THAT(train(from(GetParam()) + Words{"--no-rehearsal"}), Exits(0));
  ASSERT_THAT(ssl_run({"export", "out", "--to", "folder", "--format", "transformers"}), Exits(0, "AutoModel"));
  const std::string exported = read("folder/model.safetensors");
  const std::string original = read(kSaved + GetParam() + "/model.safetensors");
  const Words names = core::keys_of(core::list_safetensors(exported));
  for (const auto& [name, tensor] : core::list_safetensors(original)) {
    const bool is_wrapped = name.starts_with(GetParam() + ".");
    if (!name.starts_with("classifier")) {
      EXPECT_THAT(names, testing::Contains(name.substr(is_wrapped ? name.find('.') + 1 : 0)));
    }
  }
  EXPECT_THAT(embedded("run.yaml", sets({"trunk.weights=folder"})), Pointwise(DoubleNear(1e-5), embedded("out")));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "folder", "--format", "transformers"}), Exits(2, "--overwrite"));
}

INSTANTIATE_TEST_SUITE_P(Pretrained, EachExport,
                         testing::Values("vit", "dinov2", "dinov2_registers", "dinov3", "resnet"),
                         [](const auto& each) { return each.param; });

TEST_F(Pretrained, APickleThatCallsCodeIsRefusedAndNotRun) {
  EXPECT_THAT(train(from("calls_code.pt")), Exits(2, "would call 'posix.system'", "nothing was run", "1 problem"));
  EXPECT_FALSE(exists("was-run"));
  EXPECT_THAT(checked(from("whole_module.pt")),
              Exits(2, "holds a whole 'torch.nn.modules.linear.Linear'", "state_dict"));
}

TEST_F(Pretrained, AFileThatIsCutOffOrAPointerIsRefused) {
  for (const char* name : {"lightly.ckpt", "vissl.torch", "timm_dinov3.safetensors"}) {
    const std::string whole = read(kSaved + name);
    write("cut", whole.substr(0, whole.size() - 100));
    EXPECT_THAT(checked(sets({"trunk.weights=cut"})), Exits(2, "cut off", "copy or download it again")) << name;
  }
  write("pointer", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(checked(sets({"trunk.weights=pointer"})), Exits(2, "git lfs pull"));
}

TEST_F(Pretrained, NoDamageToAPickleGivesATensorOutsideItsFile) {
  const std::string whole = read(kSaved + "vissl.torch");
  core::Random random{0};
  int refused = 0;
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::string bytes = whole;
    const int64_t place = random.below(std::ssize(bytes) / 3);
    bytes[place] = static_cast<char>(random.next());
    try {
      for (const auto& [name, tensor] : core::read_torch_file(bytes).tensors)
        ASSERT_TRUE(tensor.bytes.empty() || tensor.bytes.end() <= std::string_view(bytes).end()) << name;
    } catch (const std::runtime_error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

TEST_F(Pretrained, WhatDoesNotFitIsRefusedWithAFixThatHelps) {
  const auto expect_fix = [&](const Words& flags, const std::string& key, const std::string& value) {
    EXPECT_THAT(checked(flags), Exits(2, "set " + key + " to " + value));
    EXPECT_THAT(checked(flags + sets({key + "=" + value})), Exits(0)) << key;
  };
  expect_fix(from("dinov2") + sets({"trunk.patch_size=8"}), "trunk.patch_size", "4");
  expect_fix(from("dinov2") + sets({"data.image_size=18"}), "data.image_size", "16");
  expect_fix(from("dinov2") + sets({"data.channels=1"}), "trunk.adapt_channels", "true");
  expect_fix(sets({"method={name: distill, teacher: {weights: " + kSaved + "dinov2}}", "data.image_size=18"}),
             "method.teacher.image_size", "16");
  expect_fix(sets({"method={name: distill, teacher: {weights: " + kSaved + "dinov2}}", "data.image_size=16",
                   "method.views=[[resized_crop], {size: 10, operations: [resized_crop]}]"}),
             "method.teacher.image_size", "16");
  EXPECT_THAT(checked(from("dinov2") + sets({"trunk.weights_digest=sha256:0"})), Exits(2, "has the digest sha256:"));

  fs::copy(kSaved + "vit", path("other"));
  write("other/config.json", R"({"model_type": "clip"})");
  EXPECT_THAT(checked(sets({"trunk.weights=other"})), Exits(2, "of the model_type 'clip'"));
  write("other/config.json", R"({"architecture": "vit_small_patch16_rope_224"})");
  EXPECT_THAT(checked(sets({"trunk.weights=other"})), Exits(2, "is timm's 'vit_small_patch16_rope_224'"));
  write("other/config.json", "{");
  EXPECT_THAT(checked(sets({"trunk.weights=other"})), Exits(2, "damaged config.json"));
}

TEST_F(Pretrained, ATensorThatLacksOneOfItsPartsIsMissing) {
  fs::copy(kSaved + "dinov2", path("model"));
  std::string bytes = read("model/model.safetensors");
  const std::string name = "encoder.layer.1.attention.attention.value.weight";
  write("model/model.safetensors", bytes.replace(bytes.find(name), std::strlen("pooler."), "pooler."));
  EXPECT_THAT(checked(sets({"trunk.weights=model"})), Exits(2, "missing", "blocks.1.attn.qkv.weight"));
}

TEST(TrunkKeys, Dinov3HasItsOwnNumbersOfHeads) {
  const auto heads_of = [](int64_t width, bool has_rope) {
    core::Weights weights;
    weights.tensors = {{"cls_token", {"F32", {1, 1, width}, {}}},
                       {"patch_embed.proj.weight", {"F32", {width, 3, 16, 16}, {}}},
                       {"blocks.0.mlp.fc1.weight", {"F32", {4 * width, width}, {}}},
                       {"blocks.0.mlp.fc2.weight", {"F32", {width, 4 * width}, {}}}};
    if (!has_rope) weights.tensors["pos_embed"] = {"F32", {1, 197, width}, {}};
    return core::trunk_keys_of(weights).trunk["heads"].text;
  };
  EXPECT_EQ(heads_of(1280, false), "16");
  EXPECT_EQ(heads_of(1280, true), "20");
  EXPECT_EQ(heads_of(384, true), "6");
  EXPECT_EQ(heads_of(4096, true), "32");
}

TEST_F(Pretrained, IjepaPoolsThePatchesOfAnyVit) {
  const Json result = Json::parse(checked(sets({"method=ijepa", "trunk=vit_small"}) + Words{"--json"}).out);
  EXPECT_THAT(result.at("config").get<std::string>(), HasSubstr("pool: mean"));
}

TEST_F(Pretrained, ANormalizationThatIsNotToldGetsAWarningWhoseAdviceHelps) {
  const auto expect_advice = [&](const Words& flags, const std::string& advice) {
    EXPECT_THAT(checked(flags), Exits(0, "add --set '" + advice + "'"));
    EXPECT_THAT(checked(flags + sets({advice})).out, Not(HasSubstr("normalised")));
  };
  expect_advice(from("dino.pth"), "data.normalize={mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}");
  ASSERT_THAT(
      train(sets({"method.views=[&v [flip, {normalize: {mean: 0.7}}], *v]"}) + Words{"--no-rehearsal"}, "first"),
      Exits(0));
  expect_advice(sets({"trunk.weights=first"}), "data.normalize={mean: [0.7], std: [0.25]}");
}

TEST_F(Pretrained, AResumeKeepsWhatClearedWeightsToldButNotTheEarlierLora) {
  ASSERT_THAT(train(from("dinov2") + cues(""), "whole"), Exits(0));
  ASSERT_THAT(train(from("dinov2") + cues("on_forward 1 term")), Exits(75));
  ASSERT_THAT(train(cues("on_forward 1 term") + Words{"--resume", "auto"}), Exits(0, "resuming after step 1"));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));

  ASSERT_THAT(train(from("dinov2") + sets({"trunk.lora_rank=2"}) + cues("on_forward 1 term"), "lora"), Exits(75));
  EXPECT_THAT(train(from("dinov2") + cues("on_forward 1 term"), "lora"), Exits(2, "lora_rank"));
}

TEST_F(Pretrained, AGreyImageGivesAnAdaptedFirstLayerTheFeaturesOfThreeEqualChannels) {
  const auto features = [&](const Words& flags) {
    EXPECT_THAT(ssl_run(Words{"embed", "run.yaml", "--data", "test-images-idx3-ubyte", "--to", "g.npy", "--overwrite"} +
                        from("dinov2") + flags),
                Exits(0));
    return floats_in("g.npy");
  };
  for (const std::string channels : {"1", "6"})
    EXPECT_THAT(features(sets({"trunk.adapt_channels=true", "data.channels=" + channels})),
                Pointwise(DoubleNear(1e-4), features({})));
}

TEST_F(Pretrained, TheConfigsOwnNormalizationWins) {
  const auto config_with = [&](const std::string& assignment) {
    return Json::parse(checked(from("dinov2") + sets({assignment}) + Words{"--json"}).out)
        .at("config")
        .get<std::string>();
  };
  EXPECT_THAT(config_with("seed=0"), HasSubstr("0.3, 0.3, 0.3"));
  for (const char* own : {"data.normalize={mean: 0.7, std: 0.9}", "method.views=[&v [{normalize: {mean: 0.7}}], *v]"})
    EXPECT_THAT(config_with(own), testing::AllOf(HasSubstr("0.7"), Not(HasSubstr("0.3, 0.3, 0.3"))));
}

TEST_F(Pretrained, AResumeNeedsNeitherTheFirstWeightsNorTheTeachers) {
  fs::copy(kSaved + "dinov2", path("model"));
  const Words flags = sets({"trunk.weights=model", "method={name: distill, teacher: {weights: model}}"});
  ASSERT_THAT(train(flags + cues(""), "whole"), Exits(0));
  ASSERT_THAT(train(flags + cues("on_forward 1 term")), Exits(75));
  fs::remove_all(path("model"));
  ASSERT_THAT(train(flags + cues("on_forward 1 term")), Exits(0, "resuming after step 1"));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
  EXPECT_EQ(embedded("out").size(), 32);
}

TEST_F(Pretrained, ARateThatWouldWreckThemGetsAWarningWhoseAdviceHelps) {
  const Words fast = from("dinov2") + sets({"optimizer.lr=5e-3"});
  EXPECT_THAT(checked(fast), Exits(0, "likely to wreck", "--set modules.trunk.lr_scale=0.006"));
  for (const char* remedy : {"modules.trunk.lr_scale=0.006", "modules.trunk.frozen=true", "trunk.lora_rank=2"})
    EXPECT_THAT(checked(fast + sets({remedy})).out, Not(HasSubstr("wreck"))) << remedy;
}

TEST_F(Pretrained, LoraTrainsOnlyItsOwnPartAndIsMergedOnTheWayOut) {
  const Words lora = from("dinov2") + sets({"trunk={lora_rank: 2, lora_full_blocks: 1}", "optimizer.lr=0.02",
                                            "plugins.checkpoint.keep=0", "train.epochs=4"});
  EXPECT_THAT(embedded("run.yaml", lora), Pointwise(DoubleNear(1e-4), recorded("dinov2")));
  ASSERT_THAT(train(lora + Words{"--no-rehearsal"}), Exits(0));
  const auto has_moved = [&](const std::string& name) {
    return tensor("out/checkpoints/step-1", "parameters.trunk." + name) != tensor("out", "parameters.trunk." + name);
  };
  for (const char* name : {"blocks.0.attn.qkv.lora_B", "blocks.0.norm1.weight", "blocks.1.mlp.fc1.weight"})
    EXPECT_TRUE(has_moved(name)) << name;
  for (const char* name : {"blocks.0.attn.qkv.weight", "blocks.0.mlp.fc1.weight", "pos_embed"})
    EXPECT_FALSE(has_moved(name)) << name;

  ASSERT_THAT(ssl_run({"export", "out", "--to", "merged.pt", "--format", "torch"}), Exits(0));
  EXPECT_THAT(read("merged.pt"), Not(HasSubstr("lora")));
  const Words unmerged =
      sets({"trunk={weights: out/checkpoints/last/model.safetensors, weights_prefix: parameters.trunk, lora_rank: 2, "
            "lora_full_blocks: 1}"});
  const Words same = sets({"trunk.heads=2", "data.normalize={mean: 0.2, std: 0.3}"});
  EXPECT_THAT(embedded("run.yaml", sets({"trunk.weights=merged.pt"}) + same),
              Pointwise(DoubleNear(1e-4), embedded("run.yaml", unmerged + same)));
}

TEST_F(Pretrained, LayerDecayAndAConstantRateScaleEachUpdate) {
  const Words base = from("dinov2") +
                     sets({"optimizer={name: sgd, lr: 1, momentum: 0, weight_decay: 0}", "train.max_steps=1"}) +
                     Words{"--no-rehearsal"};
  ASSERT_THAT(train(base + sets({"modules.*.lr_scale=0"}), "start"), Exits(0));
  ASSERT_THAT(train(base, "plain"), Exits(0));
  ASSERT_THAT(train(base + sets({"optimizer.layer_decay=0.5", "plugins.schedule={knob: lr, end_factor: 0.5}",
                                 "modules.trunk.norm.constant_lr=true"})),
              Exits(0));
  const auto moved = [&](const std::string& out, const std::string& name) {
    const std::vector<float> first = tensor("start", "parameters.trunk." + name);
    double sum = 0;
    for (size_t i = 0; const float value : tensor(out, "parameters.trunk." + name)) sum += std::abs(value - first[i++]);
    return sum;
  };
  for (const auto& [name, factor] : std::map<std::string, double>{{"norm.weight", 1},
                                                                  {"blocks.1.mlp.fc1.weight", 0.25},
                                                                  {"blocks.0.mlp.fc1.weight", 0.125},
                                                                  {"patch_embed.proj.weight", 0.0625}})
    EXPECT_NEAR(moved("out", name) / moved("plain", name), factor, 0.01 * factor) << name;
}

TEST_F(Pretrained, EmbedWritesThePatchesWhoseMeanIsAConvnetsFeatures) {
  const std::vector<double> features =
      embedded("run.yaml", Words{"--patches", "--ranks", "2"} + sets({"trunk.widths=[3, 3, 3, 5]"}));
  EXPECT_THAT(read("f.patches.npy"), HasSubstr("(2, 2, 2, 5)"));
  std::vector<double> means(features.size());
  for (size_t i = 0; const double value : floats_in("f.patches.npy")) {
    means[(i / 20 * 5) + (i % 5)] += value / 4;
    ++i;
  }
  EXPECT_THAT(means, Pointwise(DoubleNear(1e-6), features));
}

TEST_F(Pretrained, AFormatThatIsUnknownOrHasNoSuchModelIsRefused) {
  ASSERT_THAT(train({"--no-rehearsal"}), Exits(0));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "a", "--format", "onxx"}), Exits(2, "closest: onnx"));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "a", "--format", "transformers"}), Exits(2, "no model for convnet"));
  EXPECT_FALSE(exists("a"));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "a.onnx"}), Exits(0, "add --format onnx"));
}

}  // namespace
}  // namespace support

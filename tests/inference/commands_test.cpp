// export, eval, embed and trunk.weights, as a user meets them.
#include <csignal>
#include <cstring>

#include "core/store/safetensors.hpp"
#include "tests/model/tiny.hpp"
#include "tests/ranks/rig.hpp"

namespace support {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

constexpr const char* kTest = "test-images-idx3-ubyte";

class Trained : public Workspace {
 protected:
  void train_with(const Words& assignments) const {
    ASSERT_THAT(train(Words{"--no-rehearsal"} + sets(assignments)), Exits(0));
  }

  std::vector<float> features(const std::string& subject, const Words& flags = {}) const {
    EXPECT_THAT(ssl_run(Words{"embed", subject, "--data", kTest, "--to", "f.npy", "--overwrite"} + flags), Exits(0));
    const std::string rows = read("f.npy").substr(128);
    std::vector<float> values(rows.size() / sizeof(float));
    std::memcpy(values.data(), rows.data(), rows.size());
    return values;
  }

  // Writes the tensors of trunk.safetensors, as `change` leaves them, to changed.safetensors.
  Finished check_changed(const std::function<void(std::map<std::string, core::TensorView>&)>& change,
                         const Words& flags = {}) const {
    std::string bytes = read("trunk.safetensors");
    core::SafeTensors content = core::decode_safetensors(bytes);
    change(content.tensors);
    write("changed.safetensors", core::encode_safetensors(content));
    return ssl_run(Words{"check", "run.yaml", "--set", "trunk.weights=changed.safetensors"} + flags);
  }

  Finished export_trunk(const Words& flags = {}) const {
    return ssl_run(Words{"export", "out", "--to", "trunk.safetensors", "--overwrite"} + flags);
  }
};

#ifdef __x86_64__
TEST_F(Trained, ARunInInt16IsEmbeddedInFp32) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  write("run.yaml", R"(data: {train: train-images-idx3-ubyte}
trunk: {widths: [32, 32, 32, 32]}
train: {max_steps: 2, batch_size: 8, precision: int16, device: cpu})");
  train_with({});
  EXPECT_EQ(Json::parse(read("out/summary.json"))["precision"], "int16");
  EXPECT_EQ(features("out"), features("out", {"--set", "train.precision=fp32"}));
}
#endif

TEST_F(Trained, AnExportedTrunkComesBackWithTheSameFeaturesAndAWrongPrefixIsAnError) {
  write("run.yaml", R"(data: {train: train-images-idx3-ubyte}
trunk: {name: resnet18, width: 2, small_stem: true}
train: {max_steps: 2, batch_size: 8, precision: fp32, threads: 1})");
  train_with({});
  ASSERT_THAT(export_trunk(), Exits(0, "120 tensors"));
  // A run's train.threads is not carried over, and the last bits can depend on it.
  const std::vector<float> expected = features("out", {"--set", "train.threads=1"});
  EXPECT_NE(features("run.yaml"), expected);
  EXPECT_EQ(features("run.yaml", {"--set", "trunk.weights=out"}), expected);

  const auto add_prefix = [](auto& tensors) {
    for (const auto& [name, tensor] : std::exchange(tensors, {})) tensors["module.backbone." + name] = tensor;
    tensors["module.projector.weight"] = tensors.begin()->second;
  };
  EXPECT_THAT(check_changed(add_prefix, {"--json"}), Exits(0, "weights_prefix: module.backbone."));
  EXPECT_THAT(check_changed(add_prefix, {"--set", "trunk.weights_prefix=module."}),
              Exits(2, "100 tensors missing, 121 unexpected", "add 'backbone.' to trunk.weights_prefix"));
  const auto rename_most = [](auto& tensors) {
    for (const auto& [name, tensor] : std::exchange(tensors, {}))
      tensors[name.starts_with("bn1.") ? "embeddings." + name : "other_" + name] = tensor;
  };
  EXPECT_THAT(check_changed(rename_most), Exits(2, "fix: choose the trunk that these weights were made for"));
  EXPECT_THAT(check_changed(add_prefix, {"--set", "trunk.weights_prefix=modul."}), Exits(2, "closest: module."));
  EXPECT_EQ(features("run.yaml", {"--set", "trunk={weights: changed.safetensors, weights_prefix: module.backbone}"}),
            expected);
}

TEST_F(Trained, WeightsThatDoNotFitAreNamedOneByOne) {
  train_with({"train.max_steps=1", "eval=off"});
  ASSERT_THAT(export_trunk(), Exits(0));
  EXPECT_THAT(check_changed([](auto& tensors) {
                tensors["fc.weight"] = tensors.at("layer1.bn.bias");
                tensors["unused"] =
                    core::TensorView::row_major(tensors.at("fc.weight").data, core::Element::kFloat32, {0, 4});
                tensors.erase("layer1.bn.num_batches_tracked");
              }),
              Exits(0));
  EXPECT_THAT(check_changed([](auto& tensors) {
                tensors["layer5.bn.bias"] = tensors.at("layer4.bn.bias");
                tensors["layer2.bn.weight"] = tensors.at("layer4.bn.weight");
                tensors.erase("layer3.conv.weight");
              }),
              Exits(2, "1 tensor missing, 1 unexpected, 1 of another", "missing: layer3.conv.weight\n",
                    "unexpected: layer5.bn.bias\n", "wrong shape: layer2.bn.weight is [16], expected [8]"));
  EXPECT_THAT(check_changed([](auto&) {}, {"--set", "data.channels=3"}), Exits(2, "set data.channels to 1"));

  EXPECT_THAT(check_changed([](auto& tensors) { tensors.at("layer1.bn.bias").floats()[0] = NAN; }), Exits(0));
  EXPECT_THAT(train({"--set", "trunk.weights=changed.safetensors"}, "again"), Exits(2, "not finite in layer1.bn.bias"));
  const auto check = [&](const std::string& bytes) {
    write("other", bytes);
    return ssl_run({"check", "run.yaml", "--set", "trunk.weights=other"});
  };
  EXPECT_THAT(check(read("trunk.safetensors").substr(0, 4000)), Exits(2, "is not a whole safetensors file"));
  EXPECT_THAT(check(""), Exits(2, "is not a whole safetensors file"));
  EXPECT_THAT(check("PK\3\4 as torch.save writes"), Exits(2, "is not a whole file of torch.save"));
}

TEST_F(Trained, WeightsInBf16AndUnalignedStartTheStudentAndItsTeacher) {
  const std::string one_and_a_half = "\xc0\x3f";
  Json header;
  std::string body;
  train_with({"train.max_steps=1", "eval=off"});
  ASSERT_THAT(export_trunk(), Exits(0));
  const std::string exported = read("trunk.safetensors");
  for (const auto& [name, tensor] : core::list_safetensors(exported)) {
    const size_t first = body.size();
    for (int64_t i = 0; i < core::TensorView{.shape = tensor.shape}.count(); ++i) body += one_and_a_half;
    header[name] = {{"dtype", "BF16"}, {"shape", tensor.shape}, {"data_offsets", {first, body.size()}}};
  }
  const std::string text = header.dump() + (header.dump().size() % 2 == 0 ? " " : "");
  const uint64_t size = text.size();
  write("half", std::string(reinterpret_cast<const char*>(&size), sizeof size) + text + body);
  ASSERT_THAT(train({"--no-rehearsal", "--set", "trunk.weights=half", "--set", "method.name=byol", "--set",
                     "optimizer.lr=0", "--set", "train.max_steps=1"},
                    "again"),
              Exits(0));
  for (const std::string owner : {"parameters.", "buffers.teacher."})
    EXPECT_THAT(tensor("again", owner + "trunk.layer2.conv.weight"), testing::Each(1.5));
}

TEST_F(Trained, ExportTakesTheTeacherOnRequestAndShowsTheWayIntoTimm) {
  train_with({"method=dino", "method=" + core::tiny_method("dino"), "trunk=vit_tiny",
              std::string("trunk=") + core::kTinyVit, "train.max_steps=2", "eval=off"});
  EXPECT_THAT(export_trunk({"--from", "teachr"}), Exits(2, "closest: teacher"));
  ASSERT_THAT(export_trunk({"--from", "teacher"}),
              Exits(0, R"(timm.create_model("vit_tiny_patch16_224", num_classes=0, img_size=12, patch_size=4, )"
                       "in_chans=1, embed_dim=8, depth=2, num_heads=2)"));
  const std::string bytes = read("trunk.safetensors");
  const core::TensorView token = core::decode_safetensors(bytes).tensors.at("cls_token");
  const std::vector<float> exported(token.floats(), token.floats() + token.count());
  EXPECT_EQ(exported, tensor("out", "buffers.teacher.trunk.cls_token"));
  EXPECT_NE(exported, tensor("out", "parameters.trunk.cls_token"));
  // Its positions are resized for larger images.
  EXPECT_EQ(features("out", {"--from", "teacher", "--set", "data.image_size=20"}).size(), 24 * 8);
}

TEST_F(Trained, EvalGivesTheScoresOfTheRunAndOfAnEarlierCheckpoint) {
  train_with({"plugins.checkpoint={every_steps: 4, keep: 0}"});
  const Finished last = ssl_run({"eval", "out", "--json"});
  ASSERT_THAT(last, Exits(0, "embedding data.train: 64 images", "knn/top1: 1 block"));
  for (const char* metric : {"knn/top1", "linear/top1"})
    EXPECT_EQ(Json::parse(last.out)[metric], summary()["metrics"][metric]);
  const Json earlier =
      Json::parse(ssl_run({"eval", "out/checkpoints/step-4", "--set", "eval.linear=off", "--json"}).out);
  EXPECT_EQ(earlier["knn/top1"], column("knn/top1").front());
  EXPECT_EQ(earlier["step"], 4);
  EXPECT_FALSE(earlier.contains("linear/top1"));
}

TEST_F(Trained, EvalScoresARunThatHadNoTestImages) {
  train_with({"eval=off", "data.test=", "train.max_steps=1"});
  EXPECT_THAT(ssl_run({"eval", "out"}), Exits(2, "data.test is not set", "--set data.test=PATH"));
  EXPECT_THAT(ssl_run({"eval", "out", "--set", std::string("data.test=") + kTest}),
              Exits(0, "on 24 test images", "knn/top1", "linear/top1"));
  fs::remove(path("test-labels-idx1-ubyte"));
  EXPECT_THAT(ssl_run({"eval", "out", "--set", std::string("data.test=") + kTest}), Exits(2, "has no labels"));
  EXPECT_THAT(ssl_run({"eval", "out", "--set", "trunk.widths=[4, 8, 8, 9]"}),
              Exits(2, "wrong shape: layer4.conv.weight"));
  EXPECT_THAT(ssl_run({"eval", "out/checkpoints/last/model.safetensors"}), Exits(2, "holds only weights"));
}

TEST_F(Trained, EmbedWritesARowAndANameForEachImageAndWritesOverNothing) {
  train_with({"train.max_steps=1", "eval=off"});
  fs::remove(path("train-images-idx3-ubyte"));
  const std::vector<float> rows = features("out");
  EXPECT_EQ(rows.size(), 24 * 16);
  EXPECT_THAT(read("f.npy"), testing::StartsWith(std::string("\x93NUMPY\1\0v\0", 10) +
                                                 "{'descr': '<f4', 'fortran_order': False, 'shape': (24, 16), }"));
  const std::string names = read("f.names.txt");
  EXPECT_EQ(std::ranges::count(names, '\n'), 24);
  EXPECT_THAT(ssl_run({"embed", "out", "--data", "absent", "--to", "f.npy"}),
              Exits(2, "f.npy exists already", "--data", "absent"));
  EXPECT_THAT(features("out", {"--set", "train.batch_size=5"}), Pointwise(FloatNear(1e-5), rows));
  EXPECT_EQ(read("f.names.txt"), names);
  EXPECT_THAT(list(""), testing::Each(Not(HasSubstr("partial"))));
}

TEST_F(Trained, EmbedGivesTheSameRowsOnAnyNumberOfRanks) {
  write_images("test", 101);
  const Words small_batches = {"--set", "train.batch_size=2"};
  const std::vector<float> expected = features("run.yaml", small_batches);
  const std::string names = read("f.names.txt");
  EXPECT_EQ(expected.size(), 101 * 16);
  EXPECT_THAT(features("run.yaml", small_batches + Words{"--ranks", "3"}), Pointwise(FloatNear(1e-6), expected));
  EXPECT_EQ(read("f.names.txt"), names);
  write_images("test", 1);
  EXPECT_EQ(features("run.yaml", {"--ranks", "2"}).size(), 16);
  EXPECT_THAT(list(""), testing::Each(Not(HasSubstr("partial"))));
}

TEST_F(Trained, ASignalEndsEmbedOnAllRanksAndLeavesNothing) {
  write_images("test", 20'000);
  Process process({ssl_run_path(), "embed", "run.yaml", "--data", kTest, "--to", "f.npy", "--ranks", "2", "--set",
                   "train.batch_size=2", "--set", "data.image_size=256"},
                  path());
  process.wait_until([&] { return exists(".f.npy.shares.partial/rows-0") && exists(".f.npy.shares.partial/rows-1"); });
  process.send(SIGTERM);
  EXPECT_THAT(process.wait(), Exits(1, "interrupted by SIGTERM"));
  EXPECT_THAT(list(""), testing::Each(Not(HasSubstr("f.n"))));
}

}  // namespace
}  // namespace support

// The real program on folders of images.
#include <fmt/format.h>

#include "tests/data/samples.hpp"

namespace support {
namespace {

int64_t occurrences(const std::string& text, const std::string& part) {
  int64_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

class Folders : public Images {
 protected:
  Folders() {
    write_classes("photos", {"cat", "dog"}, 32);
    write_classes("held-out", {"dog"}, 4);
  }

  static Words on(const std::string& train, const Words& more = {}) {
    return Words{"--set", "data.train=" + train, "--set", "data.test=held-out"} + more;
  }

  void spoil_three() const {
    write("photos/cat/11.png", "");
    write("photos/cat/half.jpg", sample("waves.jpg").substr(0, 4000));
    write("photos/dog/text.jpg", "Not found");
  }
};

TEST_F(Folders, WithBadImagesFailOrAreSkippedAsConfigured) {
  spoil_three();
  EXPECT_THAT(ssl_run(Words{"check", "run.yaml"} + on("photos")),
              Exits(2, "data.train: photos/cat/11.png is empty", "on_bad_image"));
  const Finished skipped = train(on("photos", {"--set", "data.on_bad_image=skip"}));
  EXPECT_THAT(skipped, Exits(0));
  for (const char* line :
       {"skipping photos/cat/11.png, which is empty", "skipping photos/cat/half.jpg, which is cut off",
        "skipping photos/dog/text.jpg, which is not a JPEG"})
    EXPECT_EQ(occurrences(skipped.err, line), 1) << skipped.err;
  EXPECT_EQ(column("knn/top1").size(), 2);
  shell("rm photos/cat/11.png photos/dog/text.jpg");
  EXPECT_THAT(train(on("photos"), "failed"), Exits(2, "photos/cat/half.jpg is cut off", "nothing was trained"));
}

TEST_F(Folders, WithABadImageAmongTheRehearsalsFewBlameNoHook) {
  write("photos/cat/11.png", numbered_png(11).substr(0, 300));
  const Finished refused = train(on("photos"));
  EXPECT_THAT(refused, Exits(2, "photos/cat/11.png is cut off"));
  EXPECT_EQ(occurrences(refused.err, "error:"), 1) << refused.err;
  EXPECT_EQ(occurrences(refused.err, "hook"), 0) << refused.err;
}

TEST_F(Folders, WithoutLabelsTrainButAreRefusedKnn) {
  EXPECT_THAT(train(on("photos/cat")),
              Exits(2, "data.train has no labels, which evaluation needs: 32 images lie directly in photos/cat"));
  write("photos/cat/.DS_Store", "");
  EXPECT_THAT(train({"--set", "data.train=photos/cat", "--set", "eval=off"}),
              Exits(0, "passed over 1 entry: hidden (1)"));
  EXPECT_EQ(column("loss").size(), 4);
}

TEST_F(Folders, WithAClassThatTrainingLacksAreRefused) {
  fs::rename(path("held-out/dog"), path("held-out/dogs"));
  EXPECT_THAT(train(on("photos")), Exits(2, "data.test has the class dogs", "closest: dog"));
}

TEST_F(Folders, TrainTheSameOncePacked) {
  EXPECT_THAT(ssl_run({"data", "pack", "photos", "--to", "new/photos.images"}),
              Exits(0, "wrote new/photos.images: 64 images"));
  EXPECT_THAT(train(on("photos", {"--no-rehearsal"})), Exits(0));
  EXPECT_THAT(train(on("new/photos.images", {"--no-rehearsal"}), "packed"), Exits(0));
  EXPECT_EQ(fingerprint("packed"), fingerprint());
}

TEST_F(Folders, ArePackedWithoutLosingAFileOrHidingABadOne) {
  spoil_three();
  const Words pack = {"data", "pack", "photos", "--to"};
  EXPECT_THAT(ssl_run(pack + Words{"p.images"}),
              Exits(2, "11.png is empty", "half.jpg is cut off", "text.jpg is not", "--skip-bad"));
  EXPECT_FALSE(exists("p.images"));
  for (const char* taken : {"run.yaml", "held-out"})
    EXPECT_THAT(ssl_run(pack + Words{taken, "--skip-bad"}), Exits(2, "exists, and is not a packed file"));
  const Words before = list("");
  EXPECT_THAT(run(Words{"sh", "-c", "trap '' XFSZ; ulimit -f 8; exec \"$@\"", "sh", ssl_run_path()} + pack +
                      Words{"p.images", "--skip-bad"},
                  path()),
              Exits(1, "cannot write p.images"));
  EXPECT_EQ(list(""), before);
  EXPECT_THAT(ssl_run(pack + Words{"p.images", "--skip-bad"}), Exits(0, "packing: 63 images", "p.images: 63 images"));
  EXPECT_NE(open("p.images")->identity(), open("photos")->identity());
}

TEST_F(Folders, AreScannedForCountsSizesMeansAndEachBadFile) {
  for (const char* name : {"a/colour-plain.png", "a/colour-turned-6.webp", "b/grey-16.tif"})
    write("mixed/" + std::string(name), sample("encodings" + std::string(name + 1)));
  write("mixed/b/bad.jpg", "text");
  write("mixed/b/notes.txt", "text");
  EXPECT_THAT(ssl_run({"data", "scan", "mixed"}),
              Exits(1, "4 in class folders", "2: a (2), b (1)", "mixed/b/bad.jpg is not a JPEG", "reading: 4 images"));
  const Json report = Json::parse(ssl_run({"data", "scan", "mixed", "--json"}).out);
  EXPECT_EQ(report["bad"].size(), 1);
  EXPECT_EQ(report["bad"][0]["path"], "mixed/b/bad.jpg");
  EXPECT_EQ(report["passed_over"], Json::parse(R"({".txt": 1})"));
  EXPECT_EQ(report["formats"]["TIFF, 1 channel of u16"], 1);
  EXPECT_EQ(report["width"]["median"], 27);
  const reference::Picture grey = decoded({sample("encodings/grey-16.tif")});
  double mean = 2 * 200 / 255.0 / 3;
  double square = mean * 200 / 255;
  for (const double value : grey.values) {
    mean += value / 540 / 3;
    square += value * value / 540 / 3;
  }
  EXPECT_NEAR(report["mean"][2].get<double>(), mean, 1e-9);
  EXPECT_NEAR(report["std"][2].get<double>(), std::sqrt(square - (mean * mean)), 1e-9);
  EXPECT_THAT(ssl_run({"data", "scan", "train-images-idx3-ubyte"}), Exits(0, "64 in an IDX file"));
}

TEST_F(Folders, ArePreviewedWithEveryViewAtItsSize) {
  const Words preview = Words{"data", "preview", "run.yaml", "--to", "views.png", "--images", "3"} + on("photos");
  const std::string views = "method.views=[[{flip: {p: 1}}, normalize], {size: 50%, operations: [resized_crop]}]";
  EXPECT_THAT(ssl_run(preview + Words{"--set", views}), Exits(0, "wrote views.png", "  photos/"));
  EXPECT_THAT(ssl_run(preview), Exits(2, "views.png exists already", "--overwrite"));
  const reference::Picture sheet = decoded({read("views.png")});
  ASSERT_EQ(sheet.width, 4 + 100 + 100 + 52);
  ASSERT_EQ(sheet.height, 4 + (3 * 100));
  for (int64_t x = 0; x < 96; ++x) ASSERT_EQ(sheet.at(150, 4 + x, 1), sheet.at(150, 199 - x, 1));
  EXPECT_NE(sheet.at(150, 4, 1), sheet.at(150, 99, 1));
}

TEST_F(Folders, WithABadTestImageKeepWhatWasTrained) {
  write("held-out/dog/half.jpg", sample("waves.jpg").substr(0, 4000));
  for (const std::string ranks : {"1", "2"}) {
    const Words flags = on("photos", {"--no-rehearsal", "--ranks", ranks});
    EXPECT_THAT(train(flags, ranks), Exits(1, "half.jpg is cut off", "last good checkpoint"));
    EXPECT_THAT(train(flags + Words{"--set", "data.on_bad_image=skip", "--resume", "auto"}, ranks),
                Exits(0, "resuming after step 4"));
  }
}

TEST_F(Folders, KeepPhotographsThatLieBesideTheSubFolders) {
  for (const char* name : {"a", "b", "c"}) write("photos/" + std::string(name) + ".jpg", sample("waves.jpg"));
  EXPECT_EQ(open("photos")->size(), 67);
}

TEST_F(Folders, InAListTakeNoIdForALabel) {
  write("list.csv", "id,path\n1,photos/cat/10.png\n2,photos/cat/11.png\n");
  EXPECT_EQ(open("list.csv")->why_unlabelled(), "of its further columns (id), none is headed label");
}

TEST_F(Folders, InAListWithUnclearColumnsAreReadAsDataColumnsSays) {
  std::string list = "file,thumbnail,x,y,breed\n";
  for (int number = 10; number < 74; ++number) {
    const std::string breed = number < 42 ? "cat" : "dog";
    list += fmt::format("photos/{0}/{1}.png,held-out/dog/10.png,1,2,{0}\n", breed, number);
  }
  write("list.csv", list);
  const Words lists = {"--set", "data.train=list.csv", "--set", "data.test=list.csv", "--no-rehearsal"};
  const Words breed = {"--set", "data.columns.label=breed"};
  EXPECT_THAT(train(lists), Exits(2, "(thumbnail, x, y, breed), none is headed label", "data.columns.label=breed"));
  EXPECT_THAT(train(lists + breed), Exits(0));
  EXPECT_THAT(read("out/config.yaml"), testing::HasSubstr("label: breed"));
  EXPECT_THAT(ssl_run({"eval", "out"}), Exits(0, "knn/top1"));
  const Words embed = {"embed", "out", "--data", "list.csv", "--to", "features.npy"};
  EXPECT_THAT(ssl_run(embed + Words{"--set", "data.columns.path=thumbnail"}), Exits(0));
  EXPECT_EQ(occurrences(read("features.names.txt"), "held-out/dog/10.png"), 64);

  EXPECT_THAT(ssl_run({"data", "scan", "list.csv"}), Exits(0, "data.columns.label=breed"));
  EXPECT_THAT(ssl_run(Words{"data", "scan", "list.csv"} + breed), Exits(0, "2: cat (32), dog (32)"));
  EXPECT_THAT(ssl_run({"data", "pack", "list.csv", "--to", "a.images"}), Exits(0, "warning", "data.columns.label"));
  EXPECT_THAT(ssl_run(Words{"data", "pack", "list.csv", "--to", "b.images"} + breed), Exits(0));
  EXPECT_EQ(open("b.images")->classes(), (Words{"cat", "dog"}));
  EXPECT_THAT(ssl_run({"__complete", "fish", "--set", "data.columns.l"}), Exits(0, "data.columns.label="));
}

TEST_F(Folders, AreNotSpoiltByOneImageWithMoreChannels) {
  // The header, one pixel of four samples, and a directory whose every value is one 16-bit number.
  std::vector<uint16_t> tiff = {0x4949, 42, 12, 0, 0x0102, 0x0304, 8};
  for (const auto& [tag, value] :
       std::map<uint16_t, uint16_t>{{256, 1}, {257, 1}, {258, 8}, {259, 1}, {262, 1}, {273, 8}, {277, 4}, {279, 4}})
    tiff.insert(tiff.end(), {tag, 3, 1, 0, value, 0});
  tiff.insert(tiff.end(), {0, 0});
  write("held-out/dog/bands.tif", {reinterpret_cast<const char*>(tiff.data()), 2 * tiff.size()});
  EXPECT_THAT(ssl_run(Words{"check", "run.yaml"} + on("photos")),
              Exits(2, "bands.tif has 4 channels, expected the 3", "1 problem"));
}

TEST_F(Folders, AreRefusedViewsThatMakeNoSense) {
  const auto check = [&](const std::string& views) {
    return ssl_run({"check", "run.yaml", "--set", "method.views=" + views});
  };
  EXPECT_THAT(check("[{repeat: 2, size: 8, operations: [blur]}]"), Exits(0));
  EXPECT_THAT(check("[[normalize, flip], [flip, resized_crop, greyscale, {blur: {sigma: [2, 1]}}]]"),
              Exits(2, "expected it last", "expected it first", "closest: grayscale", "sigma falls", "4 problems"));
  EXPECT_THAT(check("[{repeat: 64, size: 0.5, operations: []}, {repeat: 1}]"),
              Exits(2, "size: 43%", "without a list under operations", "has 65 views"));
}

}  // namespace
}  // namespace support

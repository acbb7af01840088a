// Batches: their order, their split over ranks, and bad images in them.
#include "core/data/loader.hpp"

#include "tests/data/samples.hpp"

namespace support {
namespace {

using core::Loader;
using core::LoaderSpec;
using reference::settings_with;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr core::InputFormat kFormat{8, 3};
constexpr const char* kView = "resized_crop, flip, color_jitter, noise, normalize";

struct Row {
  int64_t index;
  int64_t label;
  Words views;

  bool operator==(const Row&) const = default;
};

using Rows = std::vector<Row>;

Rows rows_in(const core::Batch& batch) {
  Rows rows;
  for (int64_t row = 0; row < std::ssize(batch.indices); ++row) {
    rows.push_back({batch.indices[row], batch.labels[row], {}});
    for (const core::TensorView& view : batch.views) {
      const core::TensorView one = core::rows_of(view, row, 1);
      rows.back().views.emplace_back(static_cast<const char*>(one.data), one.bytes());
    }
  }
  return rows;
}

// Up to step 6.
std::vector<Rows> take(const core::Dataset& data, const LoaderSpec& spec, const std::string& policy = "fail") {
  Loader loader(data, settings_with(kView, kView, "on_bad_image: " + policy), kFormat, spec);
  std::vector<Rows> batches;
  for (int64_t step = spec.first_step; step <= 6; ++step) batches.push_back(rows_in(loader.next()));
  return batches;
}

void expect_the_same_on_two_ranks_and_after_a_resume(const core::Dataset& data, const std::string& policy) {
  const int64_t size = data.size();
  const std::vector<Rows> all = take(data, {size, 4, 1, 0}, policy);
  const std::vector<Rows> first = take(data, {size, 4, 3, 3, {2, 0}}, policy);
  const std::vector<Rows> second = take(data, {size, 4, 3, 1, {1, 3}}, policy);
  for (size_t i = 0; i < first.size(); ++i)
    EXPECT_EQ((Rows{first[i][1], second[i][0], first[i][0], second[i][1]}), all[i + 2]);
}

class Batches : public Images {
 protected:
  Batches() { write_classes("folder", {"cat", "dog"}, 7); }

  // Those with the indices 2, 3 and 9.
  void spoil_three() const {
    write("folder/cat/12.png", "");
    write("folder/cat/13.png", sample("waves.jpg").substr(0, 4000));
    write("folder/dog/19.png", "<html>404</html>");
  }
};

TEST_F(Batches, HoldEachImageAtMostOncePerEpochWithViewsOfItsOwn) {
  const std::vector<Rows> all = take(*open("folder"), {14, 4, 1, 2});
  std::array<std::map<int64_t, Row>, 2> epochs;
  for (size_t step = 0; step < all.size(); ++step) {
    for (const Row& row : all[step]) epochs.at(step / 3).emplace(row.index, row);
  }
  EXPECT_EQ(epochs[0].size(), 12);
  EXPECT_EQ(epochs[1].size(), 12);
  EXPECT_NE(all[0][0].index + (14 * all[0][1].index), all[3][0].index + (14 * all[3][1].index));
  for (const auto& [index, row] : epochs[0]) {
    EXPECT_EQ(row.label, index / 7);
    EXPECT_NE(row.views[0], row.views[1]);
    EXPECT_FALSE(epochs[1].contains(index) && epochs[1].at(index) == row);
  }
}

TEST_F(Batches, OfEverySourceAreTheSameWhateverTheRanksWorkersAndFirstStep) {
  shell("ls folder/*/* >list.txt; tar -cf s.tar --sort=name folder; " + ssl_run_path() +
        " data pack folder --to p.images");
  std::string records;
  for (int i = 0; i < 9 * 3073; ++i) records += static_cast<char>(i % 3073 == 0 ? i % 10 : i % 251);
  write("batch.bin", records);
  write("a.npy", sample("arrays/u8.npy").replace(sample("arrays/u8.npy").find("(2, 6, 7, 5)"), 12, "(7, 4, 5, 3)"));
  for (const char* name :
       {"folder", "list.txt", "s.tar", "p.images", "batch.bin", "a.npy", "train-images-idx3-ubyte"}) {
    SCOPED_TRACE(name);
    expect_the_same_on_two_ranks_and_after_a_resume(*open(name), "fail");
  }
  EXPECT_EQ(take(*open("p.images"), {14, 4, 1, 0}), take(*open("folder"), {14, 4, 1, 0}));
}

TEST_F(Batches, FailAtTheStepThatNeedsABadImageAndNoEarlier) {
  const std::vector<Rows> all = take(*open("folder"), {14, 4, 1, 0});
  const auto data = open("folder");
  const std::string name = data->name(all[2][1].index);
  write("folder/" + name, "text");
  Loader loader(*data, settings_with(kView, kView), kFormat, {14, 4, 1, 2});
  EXPECT_EQ(rows_in(loader.next()), all[0]);
  while (loader.peek() == nullptr) std::this_thread::yield();
  EXPECT_EQ(rows_in(*loader.peek()), all[1]);
  EXPECT_EQ(rows_in(loader.next()), all[1]);
  EXPECT_EQ(loader.peek(), nullptr);
  EXPECT_THAT([&] { loader.next(); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr(name + " is not a JPEG")));
}

TEST_F(Batches, ReplaceOnlyTheBadImagesAndKeepRanksInStep) {
  const std::vector<Rows> clean = take(*open("folder"), {14, 4, 1, 0});
  spoil_three();
  const auto data = open("folder");
  const std::vector<Rows> mended = take(*data, {14, 4, 1, 2}, "skip");
  const std::set<int64_t> bad = {2, 3, 9};
  for (size_t i = 0; i < 24; ++i) {
    const Row& row = mended[i / 4][i % 4];
    EXPECT_FALSE(bad.contains(row.index));
    EXPECT_EQ(row.label, row.index / 7);
    EXPECT_EQ(row == clean[i / 4][i % 4], !bad.contains(clean[i / 4][i % 4].index));
  }
  expect_the_same_on_two_ranks_and_after_a_resume(*data, "skip");
  fs::remove_all(path("folder"));
  EXPECT_THAT([&] { take(*data, {14, 4, 1, 0}, "skip"); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("are bad too")));
}

TEST_F(Batches, GiveEachViewItsOwnSizeAndBytesWhereTheyCan) {
  core::Settings settings = settings_with("normalize: {mean: 0.2, std: [0.1, 0.2, 0.4]}", "flip");
  settings.views[0].share = 0.5;
  const auto data = open("folder");
  Loader loader(*data, settings, kFormat, {14, 4, 1, 0, {}, true});
  const core::Batch& batch = loader.next();
  EXPECT_THAT(batch.views[0].shape, ElementsAre(4, 3, 4, 4));
  EXPECT_THAT(batch.views[0].strides, ElementsAre(48, 1, 12, 3));
  EXPECT_EQ(batch.views[0].element, core::Element::kUInt8);
  EXPECT_THAT(batch.scalings[0]->std, ElementsAre(25.5, 51, 102));
  EXPECT_THAT(batch.views[1].shape, ElementsAre(4, 3, 8, 8));
  EXPECT_EQ(batch.views[1].element, core::Element::kFloat32);
  const auto deep = open(sample_path("arrays/u16-big-endian.npy"));
  EXPECT_FALSE(Loader(*deep, settings_with("normalize"), {6, 5}, {2, 2, 1, 0, {}, true}).next().scalings[0]);
}

TEST_F(Batches, ForEvaluationComeInOrderWithoutTheBadImages) {
  spoil_three();
  const auto data = open("folder");
  core::EvalLoader loader(*data, settings_with("resized_crop, flip", "", "on_bad_image: skip"), kFormat, {2, 11, 2, 2});
  std::vector<int64_t> indices;
  while (const core::Batch* batch = loader.next()) {
    ASSERT_EQ(batch->views[0].shape[0], batch->indices.size());
    ASSERT_FALSE(batch->indices.empty());
    for (const Row& row : rows_in(*batch)) {
      const std::vector<float> centre = core::plain_view(*data, indices.emplace_back(row.index), kFormat);
      EXPECT_EQ(row.views[0], std::string(reinterpret_cast<const char*>(centre.data()), 4 * centre.size()));
    }
  }
  EXPECT_THAT(indices, ElementsAre(4, 5, 6, 7, 8, 10, 11, 12));
  EXPECT_THAT(loader.skipped(), ElementsAre(2, 3, 9));
  EXPECT_THROW(core::EvalLoader(*data, settings_with(""), kFormat, {0, 4, 4, 0}).next(), std::runtime_error);
}

}  // namespace
}  // namespace support

// Whether training helped: the scores, the images that they are taken on, and what a run says of them.
#include <cmath>

#include "core/data/splits.hpp"
#include "core/model/scores.hpp"
#include "core/train/score_changes.hpp"
#include "tests/engine/rig.hpp"
#include "tests/ranks/rig.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Words kEveryScore =
    sets({"eval={baseline: on, few_labels: {per_class: [1, 3]}, retrieval: {k: 4}, rank_me: on}"});

class Helped : public Ranks {
 protected:
  Json scores_of(const Words& arguments) const { return Json::parse(ssl_run(Words{"eval", "--json"} + arguments).out); }
  void drop_training_labels() const { fs::remove(path("train-labels-idx1-ubyte")); }
};

std::vector<double> score_by_image(const std::string& eval, std::vector<float> train,
                                   const std::vector<int64_t>& labels, std::vector<float> test,
                                   const std::vector<int64_t>& test_labels) {
  const core::Rig rig("{data: {test: 'fashion-mnist:test'}, eval: {knn: off, linear: off, " + eval + "}}");
  const auto rows = [](std::vector<float>& values, const std::vector<int64_t>& of) {
    return core::LabelledFeatures{
        core::TensorView::row_major(values.data(), core::Element::kFloat32, {std::ssize(of), 2}), of};
  };
  return core::scores_for(rig.settings.eval, false)
      .at(0)
      .values({*rig.engine, rows(train, labels), rows(test, test_labels), {}})
      .value();
}

TEST(Scores, RetrievalIsTheAveragePrecisionAmongTheNearest) {
  // By their angle to the query, the labels are 0, 1, 0, 1.
  EXPECT_THAT(
      score_by_image("retrieval: {k: 3}", {1, 0, 1, 1, 0, 1, -1, 1}, {0, 1, 0, 1}, {1, 0, 1, 0, 1, 0}, {0, 1, 2}),
      testing::Pointwise(testing::DoubleNear(1e-9), {(1 + (2.0 / 3)) / 2, 0.25, 0.0}));
}

TEST(Scores, RankMeIsTheExponentialOfTheEntropyOfTheSingularValues) {
  EXPECT_NEAR(score_by_image("rank_me: on", {1, 1}, {0}, {3, 0, 0, 1}, {0, 0})[0],
              std::exp(-(0.75 * std::log(0.75)) - (0.25 * std::log(0.25))), 1e-5);
}

TEST(Scores, TheIntervalIsThatOfThePairedDifferences) {
  std::vector<double> before(100, 0);
  std::fill_n(before.begin(), 50, 1);
  std::vector<double> after = before;
  std::fill_n(after.begin() + 48, 12, 1);
  core::ScoreChanges changes = {{"knn/top1", core::change_from(before)}};
  core::note_newest(changes["knn/top1"], after, 7);
  EXPECT_NEAR(changes["knn/top1"].margin, 1.96 * std::sqrt(0.1 * 0.9 / 99), 1e-9);
  EXPECT_THAT(core::changes_as_lines(changes),
              ElementsAre(HasSubstr("50.0% -> 60.0%, +10.0 points (95% interval +4.1 to +15.9): better")));
  after = before;
  after[0] = 0;
  core::note_newest(changes["knn/top1"], after, 8);
  EXPECT_THAT(core::changes_as_lines(changes), ElementsAre(HasSubstr("no clear change")));
}

TEST_F(Helped, TheBaselineIsOfTheStartingWeightsAndChangesNoTraining) {
  ASSERT_THAT(train(kEveryScore + Words{"--plugins", "report"}),
              Exits(0, "before training:", "against the starting weights"));
  const Json start = scores_of(Words{"run.yaml"} + kEveryScore);
  const Json end = scores_of({"out"});
  for (const std::string name :
       {"knn/top1", "linear/top1", "few_labels/1/top1", "few_labels/3/top1", "retrieval/map", "rank_me"}) {
    EXPECT_NEAR(summary()["metrics"]["baseline/" + name].get<double>(), start[name].get<double>(), 1e-4) << name;
    EXPECT_NEAR(summary()["changes"][name]["after"].get<double>(), end[name].get<double>(), 1e-4) << name;
  }
  EXPECT_THAT(read("out/report.html"), testing::AllOf(HasSubstr("Before and after"), HasSubstr("eval/patch_pca/start"),
                                                      HasSubstr("eval/feature_map/trained")));
  ASSERT_THAT(train(sets({"eval=off"}), "plain"), Exits(0));
  EXPECT_EQ(column("loss"), column("loss", "plain"));
}

TEST_F(Helped, TheComparisonSurvivesAResumeAndIsTheSameOnTwoRanks) {
  const Words flags = kEveryScore + sets({"train.max_steps=2"});
  ASSERT_THAT(train(flags + cues(""), "whole"), Exits(0));
  ASSERT_THAT(train(flags + cues("on_start 0 term, on_forward 1 term 2")), Exits(75));
  ASSERT_THAT(train(flags + cues("on_start 0 term, on_forward 1 term 2")), Exits(75, "before training"));
  ASSERT_THAT(train(flags + cues("on_start 0 term, on_forward 1 term 2")), Exits(0));
  EXPECT_EQ(summary()["changes"], summary("whole")["changes"]);
  ASSERT_THAT(train(flags + sharded(2) + Words{"--plugins", "report"}, "two"), Exits(0));
  for (const char* name : {"knn/top1", "retrieval/map", "rank_me"})
    EXPECT_NEAR(summary("two")["changes"][name]["before"].get<double>(),
                summary()["changes"][name]["before"].get<double>(), 1e-4);

  write_images("test", 20);
  EXPECT_THAT(train(flags + cues("") + Words{"--resume", "auto"} + sets({"train.max_steps=3"})),
              Exits(0, "has no baseline"));
  EXPECT_TRUE(summary()["changes"].empty());
}

TEST_F(Helped, ARunSaysPlainlyThatTheModelGotWorse) {
  // This decay takes every weight to zero in one update.
  const Words wrecking =
      sets({"eval.baseline=on", "optimizer={lr: 1, weight_decay: 1, momentum: 0, decay_biases_and_norms: true}",
            "train={max_steps: 1, loss_weight: 0}"});
  EXPECT_THAT(train(wrecking), Exits(0, ": worse", "warning: the model got worse than it began, by knn/top1"));
  EXPECT_EQ(summary()["changes"]["knn/top1"]["verdict"], "worse");
}

TEST_F(Helped, ALabelledSetScoresARunOnImagesWithoutLabels) {
  const Json expected = scores_of({"run.yaml"});
  write_images("labelled", 64);
  drop_training_labels();
  EXPECT_THAT(train(), Exits(2, "has no labels", "data.eval_train"));
  const Words apart = sets({"data.eval_train=labelled-images-idx3-ubyte", "eval.baseline=on"});
  ASSERT_THAT(train(apart), Exits(0));
  EXPECT_EQ(summary()["metrics"]["baseline/linear/top1"], expected["linear/top1"]);
  EXPECT_THAT(train(apart + sets({"data.test="}), "none"), Exits(2, "set data.holdout to 0.2"));
  const Json held = scores_of(Words{"run.yaml"} + apart + sets({"data.test=", "data.holdout=0.25"}));
  EXPECT_EQ(held["train_images"], 48);
  EXPECT_EQ(held["test_images"], 16);
}

TEST_F(Helped, ImagesThatAreHeldOutAreNotTrainedOnAndOnlyLabelledOnesAreScored) {
  const std::string png = read(SSLRUN_SOURCE_DIR "/tests/data/files/encodings/colour-plain.png");
  std::string list = "path,label\n";
  for (int i = 0; i < 40; ++i) {
    write("pictures/" + std::to_string(i) + ".png", png);
    list += "pictures/" + std::to_string(i) + ".png," + (i < 8 ? "cat" : i < 16 ? "dog" : "") + "\n";
  }
  write("list.csv", list);
  const Words flags = sets({"data={train: list.csv, test: , holdout: 0.25, image_size: 8}"});
  EXPECT_THAT(train(flags), Exits(0, "on 36 images", "learns from 12 of 40"));
  EXPECT_EQ(scores_of({"out"})["test_images"], 4);
  EXPECT_THAT(train(flags + sets({"data.holdout=0.01"}), "few"), Exits(2, "not one image of any class"));
}

class HeldOut : public Helped {
 protected:
  HeldOut() {
    for (int i = 0; i < 80; ++i)
      add_picture("all/labelled/" + std::string(i < 40 ? "cat/" : "dog/") + std::to_string(i));
    for (int i = 0; i < 10; ++i) add_picture("all/rest/" + std::to_string(i));
  }

  void add_picture(const std::string& stem) const {
    write(stem + ".png", read(SSLRUN_SOURCE_DIR "/tests/data/files/encodings/colour-plain.png"));
  }

  core::Splits splits_of(const std::string& train, const std::string& labelled) const {
    const core::Rig rig("{data: {train: " + path(train).string() + ", eval_train: " + path(labelled).string() +
                        ", holdout: 0.25, image_size: 8}}");
    core::InputFormat format{};
    core::Problems problems;
    core::Names warnings;
    return core::open_splits(rig.settings, format, problems, warnings);
  }

  static Words locations_in(const core::Dataset& data) {
    Words all;
    for (int64_t index = 0; index < data.size(); ++index) all.push_back(data.location(index));
    return all;
  }
};

TEST_F(HeldOut, ImagesAreNotTrainedOnUnderAnotherKey) {
  std::string list;
  for (int i = 0; i < 40; ++i) list += "all/labelled/cat/" + std::to_string(i) + ".png\n";
  write("cats.txt", list);
  for (const auto& [train, left] : {std::pair{"all", 70}, {"all/labelled", 60}, {"cats.txt", 30}, {"all/rest", 10}}) {
    const core::Splits splits = splits_of(train, "all/labelled");
    EXPECT_EQ(splits.train->size(), left) << train;
    EXPECT_THAT(locations_in(*splits.train), testing::Each(Not(testing::AnyOfArray(locations_in(*splits.test)))));
  }
}

TEST_F(HeldOut, AnAddedFileMovesAtMostOneOther) {
  const Words before = locations_in(*splits_of("all/rest", "all/labelled").test);
  add_picture("all/labelled/cat/00");
  EXPECT_THAT(locations_in(*splits_of("all/rest", "all/labelled").test),
              testing::Contains(testing::AnyOfArray(before)).Times(testing::Ge(19)));
}

TEST_F(Helped, ARunThatStopsEarlyNamesTheScoresThatItDidNotTakeAgain) {
  EXPECT_THAT(train(sets({"eval.baseline=on"}) + cues("on_step 1 stop")),
              Exits(0, "linear/top1          not scored again"));
}

TEST_F(Helped, RankMeNeedsNoLabelsAndWhatCannotBeScoredIsRefused) {
  drop_training_labels();
  const Words bare = sets({"data.test=", "eval="});
  EXPECT_THAT(train(bare + sets({"eval.baseline=on"})), Exits(2, "has no score to take"));
  EXPECT_THAT(train(bare + sets({"eval.from=teacher"})), Exits(2, "simclr keeps no average"));
  EXPECT_THAT(train(bare + sets({"method=supervised"})), Exits(2, "has no classes"));
  ASSERT_THAT(train(bare + sets({"eval={baseline: on, rank_me: on, max_images: 10}"})), Exits(0));
  EXPECT_THAT(column("rank_me"), ElementsAre(testing::Le(10), testing::Le(10)));
}

TEST_F(Helped, TheTeacherThatIsScoredIsTheOneThatIsExported) {
  const Words flags = sets({"method={name: byol, predictor_size: 8, teacher_pace: 0}",
                            "eval={from: teacher, rank_me: on, baseline: on}", "modules.trunk.eval_mode=true"});
  ASSERT_THAT(train(flags), Exits(0));
  EXPECT_EQ(summary()["changes"]["rank_me"]["change"], 0);
  EXPECT_NEAR(scores_of({"out"})["rank_me"].get<double>(), summary()["metrics"]["rank_me"].get<double>(), 1e-4);
  EXPECT_NE(scores_of({"out", "--from", "student"})["rank_me"], scores_of({"out"})["rank_me"]);
  EXPECT_THAT(ssl_run({"export", "out", "--to", "a.safetensors"}), Exits(0, "teacher's trunk"));
}

TEST_F(Helped, TheBestCheckpointIsThatOfTheBestEvaluation) {
  ASSERT_THAT(train(sets({"eval={rank_me: on, knn: {every_steps: 1}}", "plugins.checkpoint.monitor=rank_me"})),
              Exits(0));
  const std::vector<double> ranks = column("rank_me");
  EXPECT_EQ(fs::read_symlink(path("out/checkpoints/best")),
            "step-" + std::to_string(1 + (std::ranges::max_element(ranks) - ranks.begin())));
}

TEST_F(Helped, CompareLaysRunsSideBySideAndKeepsTheirNamesText) {
  ASSERT_THAT(train(sets({"eval.baseline=on"}), "<b>"), Exits(0));
  ASSERT_THAT(train(sets({"optimizer.lr=0.02"}) + cues("on_step 2 term"), "cut"), Exits(75));
  fs::remove(path("cut/summary.json"));
  write("cut/metrics.jsonl", read("cut/metrics.jsonl") + R"({"step": 3, "lo)");
  EXPECT_THAT(ssl_run({"compare", "<b>", "cut", "--to", "page.html"}),
              Exits(0, "finished", "unfinished", "knn/top1", "optimizer.lr"));
  EXPECT_THAT(read("page.html"),
              testing::AllOf(HasSubstr("&lt;b&gt;"), HasSubstr("<polyline"), Not(HasSubstr("\"><b>"))));
  const Json both = Json::parse(ssl_run({"compare", "<b>", "cut", "--json"}).out);
  EXPECT_EQ(both["differences"]["optimizer.lr"], Json({"0.01", "0.02"}));
  EXPECT_EQ(both["runs"][0]["changes"], summary("<b>")["changes"]);
  EXPECT_EQ(both["runs"][1]["steps"], 2);
  EXPECT_THAT(ssl_run({"compare", "absent"}), Exits(2, "name the output folders of runs"));
}

}  // namespace
}  // namespace support

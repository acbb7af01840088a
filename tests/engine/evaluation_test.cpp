#include <gmock/gmock.h>

#include <cmath>

#include "core/engine/cpu/lbfgs.hpp"
#include "core/model/encoder.hpp"
#include "tests/engine/rig.hpp"

namespace core {
namespace {

struct Images {
  std::vector<float> features;
  std::vector<int64_t> labels;

  LabelledFeatures all() {
    const int64_t count = std::ssize(labels);
    return {TensorView::row_major(features.data(), Element::kFloat32, {count, std::ssize(features) / count}), labels};
  }
};

// Three classes with labels far apart, each along an axis of its own. A fourth feature is constant.
Images clusters(int64_t count, unsigned seed, float size = 1) {
  Images images{noise(4 * count, seed), {}};
  for (int64_t i = 0; i < count; ++i) {
    images.labels.push_back(((i % 3) - 1) * 1'000'000'000'000);
    images.features[(4 * i) + (i % 3)] += 5;
    images.features[(4 * i) + 3] = 1;
  }
  for (float& value : images.features) value *= size;
  return images;
}

class Evaluating : public testing::Test {
 protected:
  std::optional<Neighbours> knn(Images train, Images test, int64_t k, double temperature = 0.1) {
    return rig_.engine->knn(train.all(), test.all(), k, temperature, [&] { return checks_left_-- == 0; });
  }

  std::optional<double> probe(Images train, Images test, double weight_decay = 1e-4) {
    return rig_.engine->linear_probe(train.all(), test.all(), 100, weight_decay, [&] { return checks_left_-- == 0; });
  }

  void abandon_after(int checks) { checks_left_ = checks; }

 private:
  Rig rig_;
  int checks_left_ = -1;
};

TEST_F(Evaluating, SeparateClassesAreAllFoundAtAnyScale) {
  for (const float size : {1e-3F, 1.0F, 1e30F}) {
    EXPECT_EQ(knn(clusters(1300, 1, size), clusters(601, 2, size), 20).value().top1, 1) << size;
    EXPECT_EQ(probe(clusters(1300, 1, size), clusters(601, 2, size)), 1) << size;
  }
}

TEST_F(Evaluating, ALabelUnseenInTrainingCountsAsWrong) {
  Images test = clusters(4, 2);
  test.labels[0] = 7;
  EXPECT_EQ(knn(clusters(30, 1), test, 3).value().top1, 0.75);
  EXPECT_EQ(probe(clusters(30, 1), test), 0.75);
}

TEST_F(Evaluating, OneTrainingImageIsEnough) {
  EXPECT_EQ(knn(clusters(1, 1), clusters(4, 2), 1).value().top1, 0.5);
  EXPECT_EQ(probe(clusters(1, 1), clusters(4, 2)), 0.5);
}

TEST_F(Evaluating, NeighboursAreOrderedByCosineAndWeightedByTemperature) {
  const Images train{{1, 1, -1, 0, 100, 1, 1, -2}, {0, 0, 1, 0}};
  const Images test{{1, 0}, {1}};
  EXPECT_THAT(knn(train, test, 3).value().nearest, testing::ElementsAre(2, 0, 3));
  EXPECT_EQ(knn(train, test, 3, 1e-6).value().top1, 1);
  EXPECT_EQ(knn(train, test, 3, 10).value().top1, 0);
}

TEST_F(Evaluating, NeighboursAreRightAcrossChunks) {
  const Images images{noise(size_t{5000} * 16, 1), std::vector<int64_t>(5000)};
  const std::vector<int64_t> nearest = knn(images, images, 2).value().nearest;
  ASSERT_EQ(nearest.size(), 10'000);
  for (int64_t i = 0; i < 5000; ++i) ASSERT_EQ(nearest[2 * i], i);
}

TEST_F(Evaluating, NeighboursAreMergedOverTheBlocksOfALargeTrainingSet) {
  // The last block has fewer rows than k. All but four rows point away from the test image.
  constexpr int64_t kRows = (2 * kKnnBankRows) + 2;
  const auto add = [](Images& images, double angle) {
    images.features.insert(images.features.end(),
                           {std::cos(static_cast<float>(angle)), std::sin(static_cast<float>(angle))});
    images.labels.push_back(0);
  };
  const std::map<int64_t, double> near = {{5, 0.3}, {kKnnBankRows + 7, 0.1}, {kRows - 1, 0.2}, {9, 0.4}};
  Images train;
  Images test;
  for (int64_t row = 0; row < kRows; ++row) add(train, near.contains(row) ? near.at(row) : M_PI);
  add(test, 0);
  EXPECT_THAT(knn(train, test, 3).value().nearest, testing::ElementsAre(kKnnBankRows + 7, kRows - 1, 5));
}

TEST_F(Evaluating, AStrongDecayLeavesTheProbeOnlyItsBias) {
  EXPECT_EQ(probe(clusters(4, 1), clusters(4, 2), 1e3), 0.5);
}

TEST_F(Evaluating, FeaturesThatAreNotFiniteScoreNan) {
  Images bad = clusters(9, 1);
  bad.features[5] = INFINITY;
  EXPECT_THAT(knn(bad, clusters(9, 2), 3).value().top1, testing::IsNan());
  EXPECT_THAT(probe(clusters(9, 2), bad).value(), testing::IsNan());
}

TEST_F(Evaluating, AbandonedWorkGivesNothing) {
  abandon_after(0);
  EXPECT_FALSE(knn(clusters(30, 1), clusters(9, 2), 3).has_value());
  abandon_after(3);
  EXPECT_FALSE(probe(clusters(30, 1), clusters(9, 2)).has_value());
}

TEST(Lbfgs, FindsTheEndOfRosenbrocksValleyInFewEvaluations) {
  int evaluations = 0;
  const Objective valley = [&](const Point& p) {
    ++evaluations;
    const double rise = p[1] - (p[0] * p[0]);
    return LossAndGradient{(100 * rise * rise) + std::pow(1 - p[0], 2),
                           {(-400 * rise * p[0]) - (2 * (1 - p[0])), 200 * rise}};
  };
  EXPECT_THAT(minimize(valley, {-1.2, 1}, 100).value(), testing::Each(testing::DoubleNear(1, 1e-3)));
  EXPECT_LT(evaluations, 70);
}

}  // namespace
}  // namespace core

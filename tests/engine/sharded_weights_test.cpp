// When blocks of weights are gathered, as the first of two ranks sees it.
#include "core/engine/parallel/sharded_weights.hpp"

#include <ATen/ops/full.h>
#include <gmock/gmock.h>

namespace core {
namespace {

// Each weight is a block of its own, and holds its number. The other rank has the same rows.
class Prefetching : public testing::Test, public Collectives {
 protected:
  Prefetching() {
    size = 2;
    const Scope scope = registry_.add_module("trunk");
    for (int id = 0; id < 3; ++id) registry_.add_parameter(scope, std::to_string(id), at::full({2, 600'000}, id * 1.0));
    shards_.emplace(registry_, *this);
  }

  std::function<Tensor()> all_gather_async(const Tensor& mine) override {
    const std::string block = std::to_string(mine[0].item<int>());
    log_ += " start" + block;
    return [this, block, mine] {
      log_ += " wait" + block;
      return mine.expand({2, -1});
    };
  }

  // Says what was started, waited for and used, in order.
  std::string ask(const std::vector<size_t>& ids, Direction direction = Direction::kForward) {
    for (const size_t id : ids) {
      const Tensor buffer = shards_->make_buffer({id}, at::kFloat);
      shards_->fill({id}, buffer, direction);
      log_ += " use" + std::to_string(buffer[1][0].item<int>());
    }
    return std::exchange(log_, {}).substr(1);
  }

  Registry registry_{0, {at::kCPU, 0, 2, [](const std::string&) { return true; }}};
  std::optional<ShardedWeights> shards_;
  std::string log_;
};

TEST_F(Prefetching, StartsOnTheNextBlockBeforeThisOneIsUsedInBothDirections) {
  EXPECT_EQ(ask({0, 0, 1, 2}), "start0 wait0 use0 use0 start1 wait1 use1 start2 wait2 use2");
  ask({2, 1, 0}, Direction::kBackward);
  shards_->forget();
  EXPECT_EQ(ask({0, 0, 1, 2}), "start0 start1 wait0 use0 use0 start2 wait1 use1 wait2 use2");
  EXPECT_EQ(ask({2, 1, 0}, Direction::kBackward), "start1 use2 start0 wait1 use1 wait0 use0");
}

TEST_F(Prefetching, APassThatGoesAnotherWayGetsTheRightWeightsAndBothWaysAreKept) {
  ask({0, 1, 2});
  shards_->forget();
  EXPECT_EQ(ask({0, 2}), "start0 start1 wait0 use0 wait1 start2 wait2 use2");
  shards_->forget();
  EXPECT_EQ(ask({0, 1, 2}), "start0 start2 wait0 use0 wait2 start1 start2 wait1 use1 wait2 use2");
}

TEST_F(Prefetching, AWeightThatChangesBeforeTheBackwardPassIsGatheredAfterThat) {
  ask({0, 2, 1});
  shards_->forget();
  for (const int value : {7, 8}) {
    ask({0, 2});
    registry_.weights()[1].tensor.fill_(value);
    EXPECT_THAT(ask({1}, Direction::kBackward), testing::EndsWith("use" + std::to_string(value)));
    shards_->forget();
  }
}

}  // namespace
}  // namespace core

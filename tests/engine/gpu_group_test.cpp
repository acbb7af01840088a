// When the GPUs' group is aborted, with a stand-in for NCCL. tests/gpu/test_ranks.py has the real one.
#include "core/engine/parallel/gpu_group.hpp"

#include <gmock/gmock.h>

#include <future>

namespace core {
namespace {

struct Ending : c10d::Backend {
  Ending() : Backend(0, 2) {}
  void abort() override { how.set_value("abort"); }
  void shutdown() override { how.set_value("shutdown"); }

  std::promise<std::string> how;
};

struct WorkOnAFailedGpu : c10d::Work {
  bool isCompleted() override { throw std::runtime_error("CUDA error"); }
};

class Aborting : public testing::Test, public Waiter {
 protected:
  void set_waiting(Waiting /*how*/) override {}
  void check() override {
    if (has_verdict_) throw RankFailure("the verdict");
  }
  void connection_failed(const std::string& error) override { throw RankFailure("failed: " + error); }

  std::string ending() {
    return how_.wait_for(std::chrono::minutes(1)) == std::future_status::ready ? how_.get() : "none";
  }

  static auto fails_with(const std::string& text) { return testing::ThrowsMessage<RankFailure>(testing::StrEq(text)); }

  std::atomic<bool> has_verdict_ = false;
  std::atomic<bool> has_error_ = false;
  c10::intrusive_ptr<Ending> backend_ = c10::make_intrusive<Ending>();
  std::future<std::string> how_ = backend_->how.get_future();
  std::unique_ptr<GpuGroup> group_ =
      std::make_unique<GpuGroup>(backend_, [this] { return has_error_ ? "NCCL error\nthe cause\n" : ""; }, *this);
};

TEST_F(Aborting, FollowsAVerdictThoughTheLoopsThreadIsStuck) {
  has_verdict_ = true;
  EXPECT_EQ(ending(), "abort");
  EXPECT_THAT([&] { group_->check(); }, fails_with("the verdict"));
}

TEST_F(Aborting, FollowsAnAsynchronousErrorWhichIsReportedInOneLine) {
  has_error_ = true;
  EXPECT_EQ(ending(), "abort");
  EXPECT_THAT([&] { group_->check(); }, fails_with("failed: NCCL error the cause"));
}

TEST_F(Aborting, ACollectiveThatCannotStartIsAFailedConnection) {
  const auto refused = [](c10d::Backend&) -> GpuGroup::Work { C10_THROW_ERROR(DistBackendError, "Duplicate GPU"); };
  EXPECT_THAT([&] { group_->start(refused); }, fails_with("failed: Duplicate GPU"));
}

TEST_F(Aborting, LetsAQueuedUpdateEndButSpoilsALaterOne) {
  group_->note_update([looks = 0]() mutable { return ++looks > 2; });
  group_->abandon();
  EXPECT_EQ(ending(), "abort");
  EXPECT_FALSE(group_->has_spoilt_update());
  group_->note_update([] { return true; });
  EXPECT_TRUE(group_->has_spoilt_update());
}

TEST_F(Aborting, SpoilsAnUpdateThatNeverEnds) {
  group_->note_update([] { return false; });
  group_->abandon();
  EXPECT_TRUE(group_->has_spoilt_update());
}

TEST_F(Aborting, IsNotHowASoundGroupEnds) {
  group_.reset();
  EXPECT_EQ(ending(), "shutdown");
}

TEST_F(Aborting, ReplacesAShutdownThatWouldWaitForWork) {
  group_->start([](c10d::Backend&) { return c10::make_intrusive<WorkOnAFailedGpu>(); });
  group_.reset();
  EXPECT_EQ(ending(), "abort");
}

}  // namespace
}  // namespace core

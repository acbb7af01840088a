// The background writer, beside a loop that goes on.
#include "core/store/checkpoint_store.hpp"

#include <gmock/gmock.h>

#include <thread>

namespace core {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Pair;

class BackgroundWriter : public testing::Test {
 protected:
  // The weights all equal the step when it is saved, and are spoilt as soon as `write` returns.
  void save(int64_t step, const Names& labels = {}) {
    std::ranges::fill(weights_, static_cast<float>(step));
    CheckpointRecord record;
    record.position.step = step;
    const TensorView view = TensorView::row_major(weights_.data(), Element::kFloat32, {std::ssize(weights_)});
    shelf_.write(step, encode_checkpoint(record, {{{"parameters.w", view}}}), labels, true);
    std::ranges::fill(weights_, -1.0F);
  }

  static std::vector<float> weights_in(const fs::path& folder) {
    const Checkpoint checkpoint = read_checkpoint(folder);
    const TensorView& view = checkpoint.content.tensors.at("parameters.w");
    return {view.floats(), view.floats() + view.count()};
  }

  ScratchFolder folder_;
  CheckpointStore shelf_{folder_.path() / "checkpoints"};
  std::vector<float> weights_ = std::vector<float>(1000);
};

TEST_F(BackgroundWriter, SavesTheValuesOfItsMomentWhileTheLoopChangesThemAndPrunes) {
  shelf_.keep = 2;
  for (int64_t step = 1; step <= 6; ++step) {
    save(step, step == 2 ? Names{"best"} : Names{});
    // As the loop does, at each safe point.
    std::optional<fs::path> whole;
    do {
      if (step == 4) shelf_.hold("held");
      std::this_thread::yield();
    } while (!(whole = shelf_.collect(false)));
    EXPECT_EQ(whole, shelf_.path_for(step));
    EXPECT_THAT(weights_in(shelf_.folder() / "last"), Each(step));
    shelf_.prune();
  }
  EXPECT_THAT(shelf_.labels(), ElementsAre(Pair("best", 2), Pair("held", 3)));
  EXPECT_THAT(list_checkpoints(shelf_.folder()),
              ElementsAre(shelf_.path_for(6), shelf_.path_for(5), shelf_.path_for(3), shelf_.path_for(2)));
}

TEST_F(BackgroundWriter, HandsItsFailureToTheLoop) {
  write_file(shelf_.folder(), {"a file in the folder's place"});
  save(1);
  EXPECT_THROW(shelf_.collect(true), FileError);
  fs::remove(shelf_.folder());
  save(2);
  EXPECT_THAT(weights_in(shelf_.collect(true).value()), Each(2));
}

}  // namespace
}  // namespace core

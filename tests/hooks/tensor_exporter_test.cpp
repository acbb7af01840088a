// The host's side of a GPU, against a device whose memory holds each value negated, so that nothing but its own
// functions can read it rightly.
#include <gmock/gmock.h>

#include <cmath>

#include "core/hooks/runtime/full_tensors.hpp"
#include "core/train/inputs.hpp"

namespace core {
namespace {

using testing::ElementsAre;

struct MirrorDevice : Device {
  void* stream() const override { return &waits; }
  std::shared_ptr<void> allocate(size_t bytes) const override {
    return make_tensor(Element::kUInt8, {static_cast<int64_t>(bytes)}).memory;
  }
  void copy(const TensorView& to, const TensorView& from) const override {
    core::copy(to, from);
    if (to.device != from.device) core::scale(to, -1);
    if (is_on_host(to)) ++waits;
  }
  void lerp(std::span<const TensorView> to, std::span<const TensorView> towards, double weight) const override {
    for (size_t i = to.size(); i-- > 0;) core::lerp(to[i], towards[i], weight);
  }
  void scale(std::span<const TensorView> tensors, double factor) const override {
    for (const TensorView& tensor : tensors) core::scale(tensor, factor);
  }
  bool is_idle() const override { return true; }
  std::vector<double> sums_of_squares(std::span<const TensorView> tensors) const override {
    ++waits;
    std::vector<double> sums;
    for (const TensorView& tensor : tensors) sums.push_back(sum_of_squares(tensor));
    return sums;
  }

  mutable int waits = 0;
};

class OnADevice : public testing::Test {
 protected:
  OnADevice() {
    table_.memory.device = &device_;
    for (std::array<float, 2>& values : memory_) {
      TensorView view = TensorView::row_major(values.data(), Element::kFloat32, {2});
      view.device = 3;
      table_.add("tensor" + std::to_string(table_.size()), [view] { return view; });
    }
  }

  static std::span<float> floats(const sslrun_tensor* tensor) { return {static_cast<float*>(tensor->dl.data), 2}; }

  std::array<std::array<float, 2>, 2> memory_ = {{{-3, -4}, {-1, NAN}}};
  MirrorDevice device_;
  TensorTable table_;
  TensorExporter exporter_{table_};
  World alone_;
  FullTensors full_tensors_{table_, exporter_, alone_};
};

TEST_F(OnADevice, AHookThatDeclaresItGetsItsMemoryAndStream) {
  const sslrun_tensor* tensor = exporter_.expose(0, false, true);
  EXPECT_EQ(tensor->dl.data, memory_[0].data());
  EXPECT_EQ(tensor->dl.device.device_type, kDLCUDA);
  EXPECT_EQ(tensor->dl.device.device_id, 3);
  EXPECT_EQ(tensor->stream, device_.stream());
  EXPECT_EQ(device_.waits, 0);
}

TEST_F(OnADevice, AnyOtherGetsACopyWhoseChangesAreCarriedBack) {
  const sslrun_tensor* tensor = exporter_.expose(0, true, false);
  EXPECT_EQ(tensor->dl.device.device_type, kDLCPU);
  EXPECT_EQ(tensor->stream, nullptr);
  EXPECT_THAT(floats(tensor), ElementsAre(3, 4));
  floats(tensor)[0] = 5;
  exporter_.end_event();
  EXPECT_THAT(memory_[0], ElementsAre(-5, -4));
}

TEST_F(OnADevice, HooksOfBothKindsSeeEachOthersChanges) {
  floats(exporter_.expose(0, true, false))[0] = 6;
  const sslrun_tensor* direct = exporter_.expose(0, true, true);
  EXPECT_THAT(floats(direct), ElementsAre(-6, -4));
  floats(direct)[1] = -8;
  EXPECT_THAT(floats(exporter_.expose(0, false, false)), ElementsAre(6, 8));
  EXPECT_EQ(full_tensors_.norm({0}, ""), 10);
  exporter_.end_event();
  EXPECT_THAT(memory_[0], ElementsAre(-6, -8));
}

TEST_F(OnADevice, AnEventsChecksShareOneWaitFromTheSecondStepOn) {
  for (const int expected : {2, 1, 1}) {
    device_.waits = 0;
    exporter_.begin_event(5);
    EXPECT_EQ(full_tensors_.first_non_finite({1}, ""), "tensor1");
    EXPECT_EQ(full_tensors_.norm({0}, ""), 5);
    exporter_.end_event();
    EXPECT_EQ(device_.waits, expected);
  }
}

TEST_F(OnADevice, AChangeByTheHostIsMeasuredAnew) {
  EXPECT_EQ(full_tensors_.norm({0}, ""), 5);
  table_.memory.scale(std::vector{table_.state(0)}, 2);
  exporter_.note_change(0);
  EXPECT_EQ(full_tensors_.norm({0}, ""), 10);
  const OwnedTensor copy = full_tensors_.gather(table_.add_copy("copy", 0), 0, "");
  EXPECT_THAT(std::span(copy.view.floats(), 2), ElementsAre(6, 8));
}

TEST(InputsAsBytes, ReachHooksNormalised) {
  std::array<uint8_t, 4> bytes = {0, 0, 30, 60};
  Batch batch{{as_images(bytes.data(), 2, {1, 2}, Element::kUInt8)}, {ByteScaling{{10, 20}, {2, 4}}}, {7, 8}, {0, 1}};
  Inputs inputs;
  inputs.show(batch, 1, 2);
  EXPECT_THAT(std::span(inputs.view(0).value().floats(), 2), ElementsAre(10, 10));
  EXPECT_EQ(*inputs.indices().value().ints(), 8);
}

}  // namespace
}  // namespace core

// Each GPU kernel against plain LibTorch in doubles: on the GPU where there is one, and otherwise in the emulator.
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/zeros.h>

#include "core/engine/cuda/backend.hpp"
#include "core/engine/cuda/fused.hpp"
#include "core/engine/cuda/tensor_list.hpp"
#include "core/engine/parallel/gradient_sums.hpp"
#include "tests/engine/gpu/emulator.hpp"
#include "tests/engine/tensors.hpp"

namespace core {
namespace {

constexpr std::array<at::ScalarType, 3> kTypes = {at::kFloat, at::kBFloat16, at::kHalf};

double tolerance_of(at::ScalarType type) { return type == at::kFloat ? 2e-5 : (type == at::kHalf ? 2e-3 : 1.2e-2); }

class GpuKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (count_gpus() > 0 && take_gpu(0, true)) {
      device_ = at::Device(at::kCUDA, 0);
    } else {
      accelerator() = {at::kCPU, 2, emulator::launch};
    }
  }

  // The emulator is slow, and a GPU needs more work before its threads loop.
  int64_t many(int64_t emulated) const { return device_.is_cpu() ? emulated : (emulated * 37) + 1; }

  Tensor input(const Shape& shape, at::ScalarType type = at::kFloat, double gain = 1, double offset = 0) {
    const Tensor values = (noise_tensor(shape, ++seed_) * gain + offset).to(device_, type);
    return values.contiguous(shape.size() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous)
        .requires_grad_();
  }

  // Compares the results, and the gradients of all inputs.
  using Operation = std::function<Tensors(const Tensors&)>;
  void expect_alike(const Tensors& inputs, const Operation& fused, const Operation& plain, at::ScalarType type) {
    Tensors precise;
    for (const Tensor& each : inputs) precise.push_back(exact(each.cpu()));
    const Tensors found = fused(inputs);
    const Tensors expected = plain(precise);
    ASSERT_EQ(found.size(), expected.size());
    Tensors gradients;
    Tensors precise_gradients;
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(is_close(found[i].cpu(), expected[i], tolerance_of(type))) << "result " << i << " in " << type;
      gradients.push_back(input(found[i].sizes().vec(), found[i].scalar_type(), 1, 0.2).detach());
      precise_gradients.push_back(gradients.back().cpu().to(at::kDouble));
    }
    run_backward(found, gradients);
    run_backward(expected, precise_gradients);
    for (size_t i = 0; i < inputs.size(); ++i)
      EXPECT_TRUE(is_close(inputs[i].grad().cpu(), precise[i].grad(), tolerance_of(type)))
          << "input " << i << " in " << type;
  }

  at::Device device_ = at::kCPU;
  unsigned seed_ = 0;
};

Tensor batch_norm_by_view(const Tensors& in, int64_t views, const Tensor& mean = {}, const Tensor& variance = {}) {
  Tensors results;
  for (const Tensor& view : in[0].chunk(views))
    results.push_back(at::batch_norm(view, in[1], in[2], mean, variance, true, 0.1, 1e-5, false));
  return at::cat(results);
}

TEST_F(GpuKernels, BatchNormKeepsEachViewToItself) {
  for (const at::ScalarType type : kTypes) {
    for (const Shape& shape : {Shape{2 * many(5), 24, 7, 9}, Shape{2 * many(9), 320}}) {
      for (const bool relu : {false, true}) {
        const Tensors running = {input({shape[1]}).detach(), input({shape[1]}, at::kFloat, 0.1, 1).detach(),
                                 at::zeros({}, at::dtype(at::kLong).device(device_))};
        const Tensors expected = {running[0].cpu().to(at::kDouble), running[1].cpu().to(at::kDouble)};
        expect_alike(
            {input(shape, type, 1, 3), input({shape[1]}), input({shape[1]})},
            [&](const Tensors& in) { return gpu::batch_norm({in[0], {}, in[1], in[2], relu, 2, 1e-5, 0.1, running}); },
            [&](const Tensors& in) -> Tensors {
              const Tensor result = batch_norm_by_view(in, 2, expected[0], expected[1]);
              return {relu ? result.relu() : result};
            },
            type);
        for (size_t i = 0; i < 2; ++i) EXPECT_TRUE(is_close(running[i].cpu(), expected[i], 1e-5));
        EXPECT_EQ(running[2].item<int64_t>(), 2);
      }
    }
  }
}

// The second rank has the same rows, so its sums double this one's.
TEST_F(GpuKernels, BatchNormJoinsAShortcutAndPoolsOverRanks) {
  const Shape shape = {3 * many(2), 64, 6, 11};
  for (const at::ScalarType type : kTypes) {
    for (const bool pools : {false, true}) {
      expect_alike(
          {input(shape, type), input({64}), input({64}), input(shape, type)},
          [&](const Tensors& in) {
            gpu::BatchNormCall call{in[0], in[3], in[1], in[2], true, 3, 1e-5, 0.1};
            if (pools) call.all_reduce = [](const Tensor& sums) { sums.mul_(2); };
            return gpu::batch_norm(call);
          },
          [](const Tensors& in) { return Tensors(2, (batch_norm_by_view(in, 3) + in[3]).relu()); }, type);
    }
  }
}

TEST_F(GpuKernels, LetANanThrough) {
  const Tensor images = input({2, 8, 4, 4}, at::kBFloat16).detach();
  images[0][0][1][1].fill_(NAN);
  const Tensor one = input({8}).detach();
  for (const Tensor& shortcut : {Tensor(), images.nan_to_num()})
    EXPECT_EQ(gpu::batch_norm({images, shortcut, one, one, true, 1, 1e-5, 0.1})[0].isnan().sum().item<int64_t>(), 32);
  EXPECT_EQ(gpu::max_pool2d(images).isnan().sum().item<int64_t>(), 4);
  const Tensor tokens = input({1, 5, 96}, at::kBFloat16).detach();
  tokens[0][2][40].fill_(NAN);
  EXPECT_TRUE(gpu::attention(tokens, 1).isnan().all().item<bool>());
  EXPECT_EQ(gpu::gelu(tokens).isnan().sum().item<int64_t>(), 1);
  EXPECT_EQ(gpu::normalize(tokens[0].to(at::kFloat), 1e-12).isnan().sum().item<int64_t>(), 96);
}

TEST_F(GpuKernels, MaxPool) {
  for (const at::ScalarType type : kTypes) {
    for (const Shape& shape : {Shape{many(2), 16, 7, 10}, Shape{1, 8, 2, 1}}) {
      expect_alike(
          {input(shape, type)}, [](const Tensors& in) -> Tensors { return {gpu::max_pool2d(in[0])}; },
          [](const Tensors& in) -> Tensors { return {at::max_pool2d(in[0], 3, 2, 1)}; }, type);
    }
  }
}

TEST_F(GpuKernels, UnfoldedWindowsTimesTheWeightAreAConvolution) {
  for (const at::ScalarType type : kTypes) {
    for (const auto [channels, kernel, stride, padding] :
         {std::array<int64_t, 4>{3, 7, 2, 3}, {1, 3, 1, 1}, {3, 8, 8, 0}, {16, 1, 2, 0}, {3, 7, 7, 0}}) {
      const Tensor images = input({many(2), channels, 17, 16}, type).detach();
      const Tensor weight = input({8, channels, kernel, kernel}).detach().cpu();
      const Tensor found =
          gpu::unfold(images, kernel, stride, padding).cpu().to(at::kFloat).matmul(gpu::unfolded_weight(weight).t());
      EXPECT_TRUE(is_close(found.permute({0, 3, 1, 2}),
                           at::conv2d(exact(images.cpu()), exact(weight), {}, stride, padding), 1e-6));
    }
  }
}

TEST_F(GpuKernels, BytesAreNormalisedByChannel) {
  const Tensor bytes = input({many(8), 3, 5, 8}, at::kFloat, 127, 128).detach().to(at::kByte);
  const std::vector<float> mean = {10, 120, 200};
  const std::vector<float> deviation = {50, 60, 70};
  const Tensor expected = (bytes.cpu() - tensor_from<float>(mean, {3, 1, 1}, at::kCPU)) /
                          tensor_from<float>(deviation, {3, 1, 1}, at::kCPU);
  for (const at::ScalarType type : kTypes)
    EXPECT_TRUE(is_close(gpu::from_bytes(bytes, mean, deviation, type).cpu(), expected, tolerance_of(type)));
}

// The first bias gets its gradient from GELU's kernel, and the second by itself.
TEST_F(GpuKernels, LinearLayersAndGelu) {
  for (const at::ScalarType type : kTypes) {
    expect_alike(
        {input({many(5), 41, 16}, type), input({72, 16}, type), input({72}, type), input({24, 72}, type, 0.2),
         input({24}, type)},
        [](const Tensors& in) -> Tensors {
          return {gpu::linear(gpu::gelu(gpu::linear(in[0], in[1], in[2])), in[3], in[4])};
        },
        [](const Tensors& in) -> Tensors {
          return {at::linear(at::gelu(at::linear(in[0], in[1], in[2])), in[3], in[4])};
        },
        type);
  }
}

TEST_F(GpuKernels, ABiasGetsAllOfAGradientThatTwoUsesAddUp) {
  expect_alike(
      {input({9, 8}), input({16, 8}), input({16})},
      [](const Tensors& in) -> Tensors {
        const Tensor hidden = gpu::linear(in[0], in[1], in[2]);
        const Tensor squares = hidden.square();
        return {squares, gpu::gelu(hidden)};
      },
      [](const Tensors& in) -> Tensors {
        const Tensor hidden = at::linear(in[0], in[1], in[2]);
        return {hidden.square(), at::gelu(hidden)};
      },
      at::kFloat);
}

TEST_F(GpuKernels, LayerNormAloneAndAfterAResidualSum) {
  for (const at::ScalarType type : kTypes) {
    for (const int64_t width : {40, 384, 1536}) {
      const Shape shape = {width < 1000 ? many(5) : 2, 11, width};
      expect_alike(
          {input(shape, at::kFloat, 1, 2), input({width}), input({width})},
          [&](const Tensors& in) { return gpu::layer_norm({in[0], {}, {}, {}, in[1], in[2], type, 1e-6}); },
          [&](const Tensors& in) -> Tensors { return {at::layer_norm(in[0], width, in[1], in[2], 1e-6)}; }, type);
      for (const bool is_scaled : {false, true}) {
        const Tensor gates = is_scaled ? input({shape[0]}).detach() : Tensor();
        Tensors inputs = {input(shape),
                          input({width}),
                          input({width}),
                          input({shape[0], 11, 8}, type),
                          input({width, 8}, type),
                          input({width}, type)};
        if (is_scaled) inputs.push_back(input({width}));
        expect_alike(
            inputs,
            [&](const Tensors& in) {
              return gpu::layer_norm({in[0], gpu::linear(in[3], in[4], in[5]), gates, is_scaled ? in[6] : Tensor(),
                                      in[1], in[2], type, 1e-6});
            },
            [&](const Tensors& in) -> Tensors {
              const Tensor change = at::linear(in[3], in[4], in[5]);
              const Tensor sum = in[0] + (is_scaled ? change * in[6] * gates.cpu().view({-1, 1, 1}) : change);
              return {at::layer_norm(sum, width, in[1], in[2], 1e-6), sum};
            },
            type);
      }
    }
  }
}

TEST_F(GpuKernels, AttentionAndTheBiasBeforeIt) {
  for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
    for (const int64_t size : {32, 64}) {
      for (const int64_t tokens : {1, 16, 37, 133, 197, 288}) {
        if (device_.is_cpu() && tokens > (type == at::kHalf ? 37 : 133)) continue;
        SCOPED_TRACE(testing::Message() << tokens << " tokens of " << size);
        const int64_t heads = device_.is_cpu() && tokens > 37 ? 1 : 3;
        const int64_t width = 3 * heads * size;
        expect_alike(
            {input({device_.is_cpu() ? 2 : 9, tokens, 8}, type), input({width, 8}, type), input({width}, type)},
            [&](const Tensors& in) -> Tensors { return {gpu::attention(gpu::linear(in[0], in[1], in[2]), heads)}; },
            [&](const Tensors& in) -> Tensors {
              const Tensor parts =
                  at::linear(in[0], in[1], in[2]).unflatten(2, {3, heads, size}).permute({2, 0, 3, 1, 4});
              const Tensor weights = (parts[0].matmul(parts[1].transpose(2, 3)) / std::sqrt(size)).softmax(3);
              return {weights.matmul(parts[2]).transpose(1, 2).flatten(2)};
            },
            type);
      }
    }
  }
}

TEST_F(GpuKernels, SoftmaxAndCrossEntropy) {
  for (const int64_t width : {24, 20'008}) {
    const Tensor scores = input({3, width}).detach();
    const Tensor shifts = input({width}).detach();
    const Tensor weights = input({3}).detach();
    const Tensor targets = scores.clone();
    gpu::softmax_in_place(targets, shifts, 0.04);
    EXPECT_TRUE(is_close(targets.cpu(), (exact(scores.cpu()) / 0.04 + shifts.cpu()).softmax(1), 2e-5));

    const Tensor students = input({3, width}).detach();
    const Tensor precise = exact(students.cpu());
    const Tensor expected = -(2 * targets.cpu() * (precise / 0.1).log_softmax(1)).sum(1);
    run_backward({expected}, {weights.cpu().to(at::kDouble)});
    EXPECT_TRUE(is_close(gpu::cross_entropy(students, 2 * targets, weights, 0.1, students).cpu(), expected, 2e-5));
    EXPECT_TRUE(is_close(students.cpu(), precise.grad(), 2e-5));
  }
}

TEST_F(GpuKernels, UnitRowsOfAnyLengthAndTheirLogits) {
  const auto units = [](const Tensor& rows) { return rows / rows.norm(2, 1, true); };
  for (const double gain : {1e-3, 1e30}) {
    expect_alike(
        {input({many(11), 264}, at::kFloat, gain)},
        [](const Tensors& in) -> Tensors { return {gpu::normalize(in[0], 1e-12)}; },
        [&](const Tensors& in) -> Tensors { return {units(in[0])}; }, at::kFloat);
  }
  expect_alike(
      {input({9, 16}), input({40, 16})}, [](const Tensors& in) -> Tensors { return {gpu::bf16_logits(in[0], in[1])}; },
      [](const Tensors& in) -> Tensors { return {at::linear(in[0], in[1])}; }, at::kBFloat16);
}

TEST_F(GpuKernels, SquaredErrors) {
  const Tensor targets = input({many(2), 5, 192}, at::kFloat, 2, 1).detach();
  const Tensor plain = targets.cpu().to(at::kDouble);
  for (const double epsilon : {0.0, 1e-6}) {
    const Tensor wanted =
        epsilon > 0 ? (plain - plain.mean(2, true)) / (plain.var(2, true, true) + epsilon).sqrt() : plain;
    expect_alike(
        {input(targets.sizes().vec())},
        [&](const Tensors& in) -> Tensors { return {gpu::squared_errors(in[0], targets, epsilon)}; },
        [&](const Tensors& in) -> Tensors { return {(in[0] - wanted).square().mean(2)}; }, at::kFloat);
  }
}

TEST_F(GpuKernels, ListsTakeAnyNumberSizeAndAlignment) {
  Tensors first;
  Tensors second;
  for (int64_t i = 0; i < kLongestList + 3; ++i) {
    const int64_t count = i % 100 == 1 ? (2 * kListChunk) + 5 : i % 11;
    first.push_back(input({count + 1}, at::kFloat, 1e25).detach().narrow(0, i % 2, count));
    second.push_back(input({count + 1}, at::kFloat, 1e25).detach().narrow(0, 0, count));
  }
  const auto all = [](const Tensors& list) { return at::cat(list).cpu().to(at::kDouble); };
  const Tensor expected = all(first).lerp(all(second), 0.3) / 4;
  foreach_lerp(first, second, 0.3);
  foreach_divide(first, 4);
  EXPECT_TRUE(is_close(all(first), expected, 1e-6));
  const Tensor sums = foreach_sum_of_squares(first).cpu();
  for (size_t i = 0; i < first.size(); ++i)
    EXPECT_TRUE(is_close(sums[static_cast<int64_t>(i)], all({first[i]}).square().sum(), 1e-12)) << i;
  foreach_copy(first, second);
  EXPECT_TRUE(all(first).equal(all(second)));
}

TEST_F(GpuKernels, FiltersAreCastAndTheirGradientsSummedAcrossLayouts) {
  for (const at::ScalarType type : kTypes) {
    const Tensor weight = input({70, 7, 3, 3}).detach().contiguous();
    const Tensor copy = input(weight.sizes().vec(), type).detach();
    KernelList list;
    list.add_filter({copy.data_ptr(), weight.data_ptr()}, copy);
    list.run("list_cast", {}, type);
    EXPECT_TRUE(copy.equal(weight.to(type)));

    Tensor expected = weight.cpu().to(at::kDouble);
    GradientSums sums;
    for (int i = 0; i < 6; ++i) {
      const Tensor gradient = input(weight.sizes().vec(), type).detach();
      sums.add(weight, i == 4 ? gradient.contiguous() : gradient);
      expected += gradient.cpu();
    }
    sums.flush();
    EXPECT_TRUE(is_close(weight.cpu(), expected, 1e-6));
  }
}

}  // namespace
}  // namespace core

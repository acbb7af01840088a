#include "tests/engine/gpu/recorder.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <ranges>
#include <set>

#include "core/engine/base/tensor.hpp"

namespace core {
namespace {

// It lies below autograd, and LibTorch leaves it to others.
constexpr c10::DispatchKey kRecorded = c10::DispatchKey::Fake;

struct Recording {
  Stretches work;
  std::set<const void*> own_storages;
  Stretches undoing;  // an operator has to run to give its shapes, and so what it overwrites is put back
};

Recording* recording = nullptr;

// Autograd goes on to change the tensors themselves, so they are replaced by others with the same memory.
Tensors detach_all(std::span<c10::IValue> values) {
  Tensors all;
  for (c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) value = all.emplace_back(value.toTensor().tensor_data());
    if (!value.isTensorList()) continue;
    Tensors list = value.toTensorVector();
    for (Tensor& tensor : list) tensor = all.emplace_back(tensor.tensor_data());
    value = list;
  }
  return all;
}

void record_operator(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard unrecorded(kRecorded);
  const c10::FunctionSchema& schema = op.schema();
  if (op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape))
    throw std::runtime_error(schema.name() + " would wait for the device");
  torch::jit::Stack arguments(stack->end() - std::ssize(schema.arguments()), stack->end());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
    for (const Tensor& tensor : detach_all({&arguments[i], 1})) {
      if (!tensor.storage().resizable()) throw std::runtime_error(schema.name() + " reads the host's memory");
      if (alias != nullptr && alias->isWrite() && !recording->own_storages.contains(tensor.storage().data()))
        recording->undoing.emplace_back([tensor, before = tensor.clone()] { tensor.copy_(before); });
    }
  }
  op.callBoxed(stack);
  torch::jit::Stack returned(stack->end() - std::ssize(schema.returns()), stack->end());
  const Tensors results = detach_all(returned);
  const Tensors inputs = detach_all(arguments);
  const auto is_new = [inputs](const Tensor& result) {
    return std::ranges::none_of(inputs, [&](const Tensor& input) { return input.is_alias_of(result); });
  };
  for (const Tensor& result : results | std::views::filter(is_new))
    recording->own_storages.insert(result.storage().data());
  // These only give memory, which the graph keeps.
  if (op.hasTag(at::Tag::inplace_view) || schema.name().find("empty") != std::string::npos) {
    recording->work.emplace_back([results] {});
    return;
  }
  recording->work.emplace_back([op, arguments, results, is_new] {
    torch::jit::Stack again = arguments;
    op.callBoxed(&again);
    const Tensors found = detach_all(again);
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_new(results[i])) results[i].copy_(found[i]);
    }
  });
}

void run_without_autograd(const auto& work) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  for (const auto& each : work) each();
}

}  // namespace

Stretches record_stretches(const Stretches& stretches) {
  torch::Library library(torch::Library::IMPL, "_", kRecorded, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<record_operator>());
  Recording present;
  recording = &present;
  const auto launch = std::exchange(accelerator().launch, nullptr);
  accelerator().launch = [&](const KernelLaunch& kernel, std::span<const std::byte> arguments) {
    present.work.emplace_back(
        [launch, kernel, kept = std::vector(arguments.begin(), arguments.end())] { launch(kernel, kept); });
  };
  const auto finish = [&](void*) {
    accelerator().launch = launch;
    run_without_autograd(present.undoing | std::views::reverse);
  };
  const std::unique_ptr<void, decltype(finish)> in_any_case(&present, finish);
  Stretches replays;
  for (const auto& stretch : stretches) {
    const c10::impl::IncludeDispatchKeyGuard recorded(kRecorded);
    stretch();
    replays.emplace_back([work = std::exchange(present.work, {})] { run_without_autograd(work); });
  }
  return replays;
}

}  // namespace core

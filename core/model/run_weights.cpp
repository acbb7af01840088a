#include "core/model/run_weights.hpp"

#include "core/config/yaml.hpp"
#include "core/store/export.hpp"

namespace core {
namespace {

// `down` is [2 * rank, width] and `up` is [2 * width, rank]. The first half of each is the queries', and the second the
// values'.
OwnedTensor with_lora(const TensorView& qkv, const TensorView& down, const TensorView& up) {
  const int64_t width = qkv.shape.at(1);
  const int64_t rank = up.shape.at(1);
  if (qkv.shape != Shape{3 * width, width} || down.shape != Shape{2 * rank, width} ||
      up.shape != Shape{2 * width, rank})
    throw std::runtime_error("the checkpoint's LoRA factors do not fit their layer");
  OwnedTensor merged = make_tensor(Element::kFloat32, qkv.shape);
  copy(merged.view, qkv);
  for (int64_t row = 0; row < 2 * width; ++row) {
    const int64_t half = row / width;
    float* to = merged.view.floats() + ((row + (half * width)) * width);
    for (int64_t i = 0; i < rank; ++i) {
      const float factor = up.floats()[(row * rank) + i];
      const float* from = down.floats() + (((half * rank) + i) * width);
      for (int64_t column = 0; column < width; ++column) to[column] += factor * from[column];
    }
  }
  return merged;
}

std::string network_of(const Checkpoint& checkpoint, const std::string& from) {
  Problems ignored;
  const std::string chosen =
      from.empty()
          ? parse_yaml(checkpoint.record.config, std::make_shared<const Source>(), ignored)["eval"]["from"].text
          : from;
  return chosen == "student" ? "" : chosen;
}

}  // namespace

Weights weights_of(const Checkpoint& checkpoint, const std::string& from) {
  Weights weights{"checkpoint " + shown(checkpoint.folder),
                  {},
                  {checkpoint.files.begin(), checkpoint.files.end()},
                  checkpoint.record.config};
  const std::map<std::string, TensorView> tensors = trunk_of(checkpoint, network_of(checkpoint, from)).tensors;
  for (auto [name, tensor] : tensors) {
    const std::string module = name.substr(0, name.rfind('.') + 1);
    if (module.ends_with(".attn.qkv.") && tensors.contains(module + "lora_A") && !name.ends_with("bias")) {
      if (!name.ends_with("weight")) continue;
      const auto merged = std::make_shared<const OwnedTensor>(
          with_lora(tensor, tensors.at(module + "lora_A"), tensors.at(module + "lora_B")));
      weights.memory.push_back(merged);
      tensor = merged->view;
    }
    weights.tensors[name] = {tensor.element == Element::kInt64 ? "I64" : "F32",
                             tensor.shape,
                             {static_cast<const char*>(tensor.data), tensor.bytes()}};
  }
  return weights;
}

std::map<std::string, TensorView> views_of(const Weights& weights) {
  std::map<std::string, TensorView> views;
  for (const auto& [name, tensor] : weights.tensors) {
    views[name] = TensorView::row_major(const_cast<char*>(tensor.bytes.data()),
                                        tensor.type == "I64" ? Element::kInt64 : Element::kFloat32, tensor.shape);
  }
  return views;
}

}  // namespace core

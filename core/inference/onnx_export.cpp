// Each trunk of core/engine/trunks once more, as it computes in an evaluation.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "core/base/byte_sizes.hpp"
#include "core/config/python_parts.hpp"
#include "core/config/trunks/vit.hpp"
#include "core/inference/exported_trunk.hpp"
#include "core/inference/onnx_graph.hpp"

namespace core {
namespace {

using Value = std::string;

class OnnxTrunk {
 public:
  explicit OnnxTrunk(const ExportedTrunk& trunk) : trunk_(trunk), side_(trunk.image_size) {}

  std::string model() {
    const Value images = graph_.input("pixel_values", {trunk_.channels, side_, side_});
    if (trunk_.family() == "vit") {
      vit(images);
    } else {
      const Value map = trunk_.family() == "resnet" ? resnet(images) : convnet(images);
      give(graph_.node("Flatten", {graph_.node("GlobalAveragePool", {map})}), transposed(map, {0, 2, 3, 1}));
    }
    return graph_.model({{"mean", fmt::format("{}", trunk_.mean)}, {"std", fmt::format("{}", trunk_.deviation)}});
  }

 private:
  bool has(const std::string& name) const { return trunk_.tensors.contains(name); }
  Value weight(const std::string& name) { return graph_.constant(name, trunk_.tensors.at(name)); }
  Value scalar(double value) { return graph_.floats({static_cast<float>(value)}, {}); }
  Value add(const Value& a, const Value& b) { return graph_.node("Add", {a, b}); }
  Value times(const Value& a, const Value& b) { return graph_.node("Mul", {a, b}); }
  Value relu(const Value& x) { return graph_.node("Relu", {x}); }
  Value reshaped(const Value& x, Shape shape) { return graph_.node("Reshape", {x, graph_.ints(std::move(shape))}); }
  Value transposed(const Value& x, const Shape& axes) { return graph_.node("Transpose", {x}, {{"perm", axes}}); }
  Value joined(const Names& parts, int64_t axis) { return graph_.node("Concat", parts, {{"axis", axis}}); }

  void give(const Value& features, const Value& patches) {
    graph_.output("features", features, {width_});
    graph_.output("patch_features", patches, {side_, side_, width_});
  }

  Value conv_and_norm(const Value& x, const std::string& conv, const std::string& norm, int64_t stride) {
    const Shape& shape = trunk_.tensors.at(conv + ".weight").shape;
    width_ = shape[0];
    const Value y = graph_.node("Conv", {x, weight(conv + ".weight")},
                                {{"strides", Shape(2, stride)}, {"pads", Shape(4, shape[2] / 2)}});
    return graph_.node("BatchNormalization", {y, weight(norm + ".weight"), weight(norm + ".bias"),
                                              weight(norm + ".running_mean"), weight(norm + ".running_var")});
  }

  int64_t stride_if(bool halves) {
    if (halves) side_ = (side_ + 1) / 2;
    return halves ? 2 : 1;
  }

  Value convnet(Value x) {
    for (int layer = 1; has(fmt::format("layer{}.conv.weight", layer)); ++layer)
      x = relu(
          conv_and_norm(x, fmt::format("layer{}.conv", layer), fmt::format("layer{}.bn", layer), stride_if(layer > 1)));
    return x;
  }

  Value residual_block(const Value& x, const std::string& stem, int64_t stride) {
    const int last = has(stem + "conv3.weight") ? 3 : 2;
    Value y = x;
    for (int i = 1; i <= last; ++i) {
      y = conv_and_norm(i == 1 ? y : relu(y), fmt::format("{}conv{}", stem, i), fmt::format("{}bn{}", stem, i),
                        i == last - 1 ? stride : 1);
    }
    return relu(add(y, has(stem + "downsample.0.weight")
                           ? conv_and_norm(x, stem + "downsample.0", stem + "downsample.1", stride)
                           : x));
  }

  Value resnet(Value x) {
    const bool is_large = !trunk_.keys().flag("small_stem");
    x = relu(conv_and_norm(x, "conv1", "bn1", stride_if(is_large)));
    if (is_large)
      x = graph_.node("MaxPool", {x},
                      {{"kernel_shape", Shape(2, 3)}, {"strides", Shape(2, stride_if(true))}, {"pads", Shape(4, 1)}});
    for (int stage = 1; stage <= 4; ++stage) {
      for (int block = 0; has(fmt::format("layer{}.{}.conv1.weight", stage, block)); ++block)
        x = residual_block(x, fmt::format("layer{}.{}.", stage, block), stride_if(stage > 1 && block == 0));
    }
    return x;
  }

  Value linear(const Value& x, const std::string& module) {
    const TensorView& matrix = trunk_.tensors.at(module + ".weight");
    const Shape shape = {matrix.shape[1], matrix.shape[0]};
    const OwnedTensor turned = make_tensor(Element::kFloat32, shape);
    copy(turned.view, {matrix.data, Element::kFloat32, shape, {1, shape[0]}});
    return add(graph_.node("MatMul", {x, graph_.constant(module + ".weight_transposed", turned.view)}),
               weight(module + ".bias"));
  }

  Value layer_norm(const Value& x, const std::string& module) {
    return graph_.node("LayerNormalization", {x, weight(module + ".weight"), weight(module + ".bias")},
                       {{"epsilon", static_cast<float>(trunk_.keys().number("norm_eps"))}});
  }

  // Both are [tokens, head size]. The sines of each first half are negated.
  void add_rope_tables(int64_t prefix, int64_t size) {
    const int64_t tokens = prefix + (side_ * side_);
    const int64_t waves = size / 4;
    std::vector<float> cosines(tokens * size, 1);
    std::vector<float> sines(tokens * size, 0);
    for (int64_t at = prefix * size; at < tokens * size; ++at) {
      const int64_t patch = (at / size) - prefix;
      const int64_t place = at % (2 * waves) < waves ? patch / side_ : patch % side_;
      const double centre = (static_cast<double>((2 * place) + 1) / static_cast<double>(side_)) - 1;
      const double angle = 2 * std::numbers::pi * centre /
                           std::pow(kRopeBase, static_cast<double>(at % waves) / static_cast<double>(waves));
      cosines[at] = static_cast<float>(std::cos(angle));
      sines[at] = static_cast<float>(std::sin(angle)) * (at % size < 2 * waves ? -1.0F : 1.0F);
    }
    cosines_ = graph_.floats(cosines, {tokens, size});
    sines_ = graph_.floats(sines, {tokens, size});
  }

  Value attention(const Value& x, const std::string& module) {
    const int64_t heads = trunk_.keys().integer("heads");
    const int64_t size = width_ / heads;
    const Value qkv = linear(x, module + ".qkv");
    Names parts;  // each [images, heads, tokens, size]
    for (int64_t i = 0; i < 3; ++i) {
      Value part =
          transposed(reshaped(graph_.slice(qkv, 2, i * width_, (i + 1) * width_), {0, 0, heads, size}), {0, 2, 1, 3});
      if (i < 2 && !cosines_.empty()) {
        const Value swapped = joined({graph_.slice(part, 3, size / 2), graph_.slice(part, 3, 0, size / 2)}, 3);
        part = add(times(part, cosines_), times(swapped, sines_));
      }
      parts.push_back(part);
    }
    const Value scores =
        times(graph_.node("MatMul", {parts[0], transposed(parts[1], {0, 1, 3, 2})}), scalar(1 / std::sqrt(size)));
    const Value mixed = graph_.node("MatMul", {graph_.node("Softmax", {scores}), parts[2]});
    return linear(reshaped(transposed(mixed, {0, 2, 1, 3}), {0, 0, width_}), module + ".proj");
  }

  Value feed_forward(const Value& x, const std::string& module) {
    const Value y = linear(x, module + ".fc1");
    if (trunk_.keys().text("mlp") == "swiglu") {
      const Value gate = graph_.slice(y, 2, 0, mlp_width(trunk_.keys()));
      return linear(times(times(gate, graph_.node("Sigmoid", {gate})), graph_.slice(y, 2, mlp_width(trunk_.keys()))),
                    module + ".fc2");
    }
    const Value integral = add(graph_.node("Erf", {graph_.node("Div", {y, scalar(std::numbers::sqrt2)})}), scalar(1));
    return linear(times(times(y, integral), scalar(0.5)), module + ".fc2");
  }

  Value tokens_of(const Value& images) {
    const int64_t patch = patch_size(trunk_.keys(), side_);
    side_ /= patch;
    const Value map = graph_.node("Conv", {images, weight("patch_embed.proj.weight"), weight("patch_embed.proj.bias")},
                                  {{"strides", Shape(2, patch)}});
    Value patches = transposed(reshaped(map, {0, width_, side_ * side_}), {0, 2, 1});
    Value first = weight("cls_token");
    if (has("pos_embed")) {
      const Value positions = weight("pos_embed");
      first = add(first, graph_.slice(positions, 1, 0, 1));
      patches = add(patches, graph_.slice(positions, 1, 1));
    }
    if (has("reg_token")) first = joined({first, weight("reg_token")}, 1);
    const Value batch = joined({graph_.node("Shape", {images}, {{"end", int64_t{1}}}), graph_.ints({1, 1})}, 0);
    return joined({graph_.node("Expand", {first, batch}), patches}, 1);
  }

  void vit(const Value& images) {
    const Options& keys = trunk_.keys();
    const int64_t prefix = 1 + keys.integer("registers");
    width_ = keys.integer("width");
    Value x = tokens_of(images);
    if (!has("pos_embed")) add_rope_tables(prefix, width_ / keys.integer("heads"));
    for (int64_t block = 0; block < keys.integer("depth"); ++block) {
      const std::string stem = fmt::format("blocks.{}.", block);
      const auto scaled = [&](const Value& change, const char* gamma) {
        return has(stem + gamma) ? times(change, weight(stem + gamma)) : change;
      };
      const Value attended = attention(layer_norm(x, stem + "norm1"), stem + "attn");
      x = add(x, scaled(attended, "ls1.gamma"));
      const Value fed = feed_forward(layer_norm(x, stem + "norm2"), stem + "mlp");
      x = add(x, scaled(fed, "ls2.gamma"));
    }
    x = layer_norm(x, "norm");
    const Value patches = graph_.slice(x, 1, prefix);
    const Value pooled = keys.text("pool") == "mean" ? patches : graph_.slice(x, 1, 0, 1);
    give(graph_.node("ReduceMean", {pooled}, {{"axes", Shape{1}}, {"keepdims", int64_t{0}}}),
         reshaped(patches, {0, side_, side_, width_}));
  }

  const ExportedTrunk& trunk_;
  OnnxGraph graph_;
  int64_t side_;  // these two of the map, or of the grid of patches, so far
  int64_t width_ = 0;
  Value cosines_;
  Value sines_;
};

}  // namespace

std::string onnx_model(const ExportedTrunk& trunk) {
  constexpr int64_t kMostWeightBytes = 2'100'000'000;
  if (trunk.family() == "torchscript") {
    throw Refusal(Problem{"--format is onnx, and the trunk is your own TorchScript module",
                          "use --format torch, load that into your module, and give it to torch.onnx.export"});
  }
  if (python_part(trunk.settings.trunk)) {
    throw Refusal(Problem{"--format is onnx, and the trunk is one that Python runs",
                          "in Python, give sslrun.load(RUN) to torch.onnx.export"});
  }
  int64_t bytes = 0;
  for (const auto& [name, tensor] : trunk.tensors) bytes += static_cast<int64_t>(tensor.bytes());
  if (bytes > kMostWeightBytes) {
    throw Refusal(Problem{
        fmt::format("--format is onnx, and the trunk's {} are past the 2 GiB of one such file", in_bytes(bytes)),
        "use --format transformers, and give that model to torch.onnx.export"});
  }
  return OnnxTrunk(trunk).model();
}

}  // namespace core

// The fields' numbers are those of onnx.proto.
#include "core/inference/onnx_graph.hpp"

namespace core {
namespace {

constexpr int kOnnxFloat = 1;
constexpr int kOnnxInt64 = 7;

std::string as_varint(uint64_t value) {
  std::string bytes;
  do {
    bytes += static_cast<char>((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
  } while ((value >>= 7) > 0);
  return bytes;
}

std::string field(uint64_t number, int64_t value) { return as_varint(number << 3) + as_varint(value); }

std::string field(uint64_t number, std::string_view bytes) {
  return (as_varint((number << 3) | 2) + as_varint(bytes.size())).append(bytes);
}

std::string value_info(const std::string& name, const Shape& shape) {
  std::string axes = field(1, field(2, "batch"));
  for (const int64_t extent : shape) axes += field(1, field(1, extent));
  return field(1, name) + field(2, field(1, field(1, kOnnxFloat) + field(2, axes)));
}

// Each ends with its AttributeType.
std::string attribute_value(int64_t value) { return field(3, value) + field(20, 2); }

std::string attribute_value(float value) {
  return as_varint((2 << 3) | 5).append(reinterpret_cast<const char*>(&value), sizeof value) + field(20, 1);
}

std::string attribute_value(const Shape& values) {
  std::string bytes;
  for (const int64_t value : values) bytes += field(8, value);
  return bytes + field(20, 7);
}

std::string node_fields(const std::string& operation, const Names& inputs, const std::string& output) {
  std::string bytes;
  for (const std::string& input : inputs) bytes += field(1, input);
  return bytes + field(2, output) + field(4, operation);
}

}  // namespace

std::string OnnxGraph::input(const std::string& name, const Shape& shape) {
  graph_ += field(11, value_info(name, shape));
  return name;
}

void OnnxGraph::output(const std::string& name, const std::string& value, const Shape& shape) {
  graph_ += field(1, node_fields("Identity", {value}, name)) + field(12, value_info(name, shape));
}

std::string OnnxGraph::constant(const std::string& name, const TensorView& tensor) {
  std::string bytes;
  for (const int64_t extent : tensor.shape) bytes += field(1, extent);
  bytes += field(2, tensor.element == Element::kInt64 ? kOnnxInt64 : kOnnxFloat) + field(8, name);
  graph_ += field(5, bytes + field(9, {static_cast<const char*>(tensor.data), tensor.bytes()}));
  return name;
}

std::string OnnxGraph::floats(std::vector<float> values, const Shape& shape) {
  return constant(new_name(), TensorView::row_major(values.data(), Element::kFloat32, shape));
}

std::string OnnxGraph::ints(Shape values) {
  return constant(new_name(), TensorView::row_major(values.data(), Element::kInt64, {std::ssize(values)}));
}

std::string OnnxGraph::node(const std::string& operation, const Names& inputs, const Attributes& attributes) {
  std::string output = new_name();
  std::string bytes = node_fields(operation, inputs, output);
  for (const auto& [name, value] : attributes)
    bytes += field(5, field(1, name) + std::visit([](const auto& each) { return attribute_value(each); }, value));
  graph_ += field(1, bytes);
  return output;
}

std::string OnnxGraph::slice(const std::string& value, int64_t axis, int64_t begin, int64_t end) {
  return node("Slice", {value, ints({begin}), ints({end}), ints({axis})});
}

std::string OnnxGraph::model(const std::map<std::string, std::string>& metadata) const {
  constexpr int kIrVersion = 8;
  constexpr int kOpset = 17;
  std::string bytes = field(1, kIrVersion) + field(2, "ssl-run") + field(8, field(2, kOpset));
  for (const auto& [key, value] : metadata) bytes += field(14, field(1, key) + field(2, value));
  return bytes + field(7, field(2, "trunk") + graph_);
}

}  // namespace core

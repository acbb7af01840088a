// Builds an ONNX model of opset 17. The few messages of its protocol buffer are written directly, so that the program
// needs no libprotobuf of its own beside LibTorch's.
#pragma once

#include <map>
#include <variant>

#include "core/base/tensor_view.hpp"
#include "core/base/text.hpp"

namespace core {

// Values are known by their names, which the methods give.
class OnnxGraph {
 public:
  using Attributes = std::map<std::string, std::variant<int64_t, float, Shape>>;

  // These two have a first axis of any size, before `shape`.
  std::string input(const std::string& name, const Shape& shape);
  void output(const std::string& name, const std::string& value, const Shape& shape);

  // The tensor is row-major.
  std::string constant(const std::string& name, const TensorView& tensor);
  std::string floats(std::vector<float> values, const Shape& shape);
  std::string ints(Shape values);

  std::string node(const std::string& operation, const Names& inputs, const Attributes& attributes = {});
  std::string slice(const std::string& value, int64_t axis, int64_t begin, int64_t end = INT64_MAX);

  std::string model(const std::map<std::string, std::string>& metadata) const;

 private:
  std::string new_name() { return "v" + std::to_string(++values_); }

  std::string graph_;
  int values_ = 0;
};

}  // namespace core

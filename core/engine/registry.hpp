// A model's modules, parameters and buffers, by name and in the order in which they were made.
#pragma once

#include <map>
#include <random>

#include "core/engine/module.hpp"
#include "core/engine/tensor.hpp"
#include "core/report/text.hpp"

namespace core {

// Tensors are row-major and never move. All are float32, but for buffers that count.
class Registry {
 public:
  explicit Registry(uint64_t seed) : generator_(seed) {}

  Scope add_module(const std::string& name) {
    modules_.push_back(name);
    return {*this, name, modules_.size() - 1};
  }

  Tensor add_parameter(const Scope& owner, const std::string& leaf, const Tensor& value) {
    return parameters_.emplace_back(NamedTensor{owner.name + "." + leaf, value}).tensor;
  }

  Tensor add_buffer(const Scope& owner, const std::string& leaf, const Tensor& value) {
    return buffers_.emplace_back(NamedTensor{owner.name + "." + leaf, value}).tensor;
  }

  // From -1 to 1. The standard fixes the generator's numbers, but not what its distributions make of them.
  double draw() { return (static_cast<double>(generator_() >> 11) * 0x1p-52) - 1; }

  const Names& modules() const { return modules_; }
  const std::vector<NamedTensor>& parameters() const { return parameters_; }
  const std::vector<NamedTensor>& buffers() const { return buffers_; }

 private:
  std::mt19937_64 generator_;
  Names modules_;
  std::vector<NamedTensor> parameters_;
  std::vector<NamedTensor> buffers_;
};

// What BatchNorm normalises with.
enum class Statistics { kBatchAndRecord, kBatch, kRunning };

// One run of some views through a model.
struct Pass {
  Statistics statistics;
  std::map<size_t, Tensors> activations{};  // by module, with a tensor per view; only modules with an entry are kept

  bool watches(size_t module) const { return activations.contains(module); }
  void keep(size_t module, const Tensor& activation) {
    if (watches(module)) activations[module].push_back(activation);
  }
};

}  // namespace core

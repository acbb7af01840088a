// A model's modules, weights and buffers, by name and in the order in which they were made.
#pragma once

#include <map>
#include <random>
#include <set>

#include "core/base/text.hpp"
#include "core/engine/base/scope.hpp"
#include "core/engine/base/tensor.hpp"

namespace core {

// Where a model's tensors live.
struct Placement {
  at::Device device = at::kCPU;
  int64_t rank = 0;
  int64_t ranks = 1;
  std::function<bool(const std::string& parameter)> is_sharded = [](const std::string&) { return false; };
};

// A parameter, a teacher's copy of one, or a frozen teacher's weight.
struct StoredWeight {
  std::string name;
  Shape shape;
  Tensor tensor;                       // all of it, or this rank's rows
  int64_t rows_per_rank = 0;           // 0 unless it is sharded; the last ranks may hold fewer, or none
  int64_t first_row = 0;               // of this rank's
  std::optional<size_t> follows = {};  // for a teacher's: the weight that it is an average of
  bool is_parameter = false;

  bool is_sharded() const { return rows_per_rank > 0; }
};

// When a buffer changes. One that changes in a forward pass is put back if the update is not made.
enum class Changes { kInForward, kInUpdate };

// On which other images of its batch a module's result for one image depends.
enum class Mixing { kNone, kWithinView, kAll };  // the second, by the pass's `stacked_views`

// Tensors are row-major and never move. All are float32, but for buffers that count. Values are given whole, on the
// CPU.
//
// What is made under the module `teacher` starts as a copy of its namesake outside it, which must have been made
// before. A teacher's weights are not trained, and hooks and checkpoints see them among the buffers. So it is
// with those under `frozen_teacher`, which have no namesakes.
class Registry {
 public:
  explicit Registry(uint64_t seed, Placement placement = {}) : generator_(seed), placement_(std::move(placement)) {}

  Scope add_module(const std::string& name);
  Weight add_parameter(const Scope& owner, const std::string& leaf, const Tensor& value);

  // Gives the buffer itself, on the run's device. Every rank holds all of it.
  Tensor add_buffer(const Scope& owner, const std::string& leaf, const Tensor& value,
                    Changes changes = Changes::kInForward);

  // That holds for all around the module too.
  void note_mixing(const Scope& module, Mixing how = Mixing::kAll);
  Mixing mixing_of(size_t module) const {
    const auto found = mixing_.find(modules_[module]);
    return found != mixing_.end() ? found->second : Mixing::kNone;
  }

  // Probes have ids of their own, since a module's id seeds its noise.
  static constexpr size_t kFirstProbe = size_t{1} << 32;
  const Names& probes() const { return probes_; }
  const std::string& name_of(size_t id) const { return id >= kFirstProbe ? probes_[id - kFirstProbe] : modules_[id]; }
  bool has_output(size_t id) const { return id >= kFirstProbe || with_output_.contains(id); }

  // A warning for the user, about a model that may not train as they mean it to.
  void note_doubt(std::string text) { doubts_.push_back(std::move(text)); }
  const Names& doubts() const { return doubts_; }

  // Sets a parameter or a buffer, and the teacher's copy of it. Throws std::out_of_range for another name.
  void assign(const std::string& name, const Tensor& value) const;

  // From -1 to 1. The standard fixes the generator's numbers, but not what its distributions make of them.
  double draw() { return (static_cast<double>(generator_() >> 11) * 0x1p-52) - 1; }

  at::Device device() const { return placement_.device; }
  const Names& modules() const { return modules_; }
  const std::vector<StoredWeight>& weights() const { return weights_; }  // by Weight::id
  const std::vector<size_t>& parameters() const { return parameters_; }  // the weights that are trained
  const std::vector<NamedTensor>& buffers() const { return buffers_; }
  const Tensors& changed_in_forward() const { return changed_in_forward_; }

 private:
  friend Scope;

  std::mt19937_64 generator_;
  Placement placement_;
  Names modules_;
  Names probes_;
  std::set<size_t> with_output_;
  Names doubts_;
  std::map<std::string, Mixing> mixing_;
  std::vector<StoredWeight> weights_;
  std::vector<size_t> parameters_;
  std::vector<NamedTensor> buffers_;
  Tensors changed_in_forward_;
};

}  // namespace core

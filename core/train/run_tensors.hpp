// The tensors of a run that hooks can select, and when each exists.
#pragma once

#include <set>

#include "core/hooks/runtime/tensor_table.hpp"
#include "core/train/inputs.hpp"

namespace core {

class RunTensors {
 public:
  // Fills the table, which must be empty: the engine's ids are then the table's.
  RunTensors(TensorTable& table, Engine& engine, World& world, const Plan& plan);
  RunTensors(const RunTensors&) = delete;
  RunTensors& operator=(const RunTensors&) = delete;

  // A collective. What one rank's hooks have selected is kept on all, since that can change the model's collectives.
  void watch_selected();

  // In this order, for each step.
  void begin_step(const StepInput& input) { inputs_.set_seeds(input.keys); }
  void show_pixels(Batch& batch);

  // And then for each micro-batch.
  void show_inputs(Batch& batch, int64_t micro_batch, int64_t micro_batches);
  void show_outputs() { has_outputs_ = true; }
  void show_loss() { has_loss_ = true; }
  void end_step();

  // The name is that of an eval.* tensor. Its memory must last until end_evaluation.
  void show_evaluation(const std::string& name, const TensorView& tensor) { evaluation_[name] = tensor; }
  void end_evaluation() { evaluation_.clear(); }

  // The batch is about to go.
  void hide_inputs() { inputs_.clear(); }

 private:
  Engine& engine_;
  World& world_;
  std::set<size_t> selected_;  // of the engine's
  Inputs inputs_;
  bool has_pixels_ = false;  // in place of the inputs
  bool has_outputs_ = false;
  bool has_loss_ = false;
  std::map<std::string, TensorView> evaluation_;
};

}  // namespace core

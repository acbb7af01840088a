// A tiny model in the engine's library, driven as the loop drives it.
#pragma once

#include "core/model/engine.hpp"

namespace core {

using Values = std::vector<double>;
using Snapshot = std::map<std::string, Values>;

// `config` is laid over a batch of 8, fp32, widths 4, 5, 6 and 7, and a head of 9 and 5, where it has such keys.
Settings settings_of(const std::string& config);

// These load the library.
const void* symbol_of_engine(const char* name);
MakeEngine engine_maker();

// From -1 to 1, and the same for the same seed.
std::vector<float> noise(size_t count, unsigned seed);

class Rig {
 public:
  using Make = std::function<std::unique_ptr<Engine>(const Settings&, const EngineSpec&)>;
  explicit Rig(const std::string& config = "{}", int64_t channels = 3, int64_t size = 12, int threads = 1,
               const Make& make = engine_maker());

  size_t id(const std::string& name) const;
  bool has(const std::string& name) const { return engine->view(id(name)).has_value(); }
  TensorView view(const std::string& name) const { return engine->view(id(name)).value(); }
  Values values(const std::string& name) const;
  void fill(const std::string& name, float value) const;

  // Every tensor that exists now and whose name has one of the prefixes.
  Snapshot snapshot(const Names& prefixes) const;
  Snapshot state() const { return snapshot({"parameters.", "buffers.", "optimizer."}); }
  void freeze(const std::string& prefix);

  // Begins a step on the batch with that number, and takes it as far as its gradients.
  Backward run_backward(unsigned batch = 0, const std::function<void(int64_t micro_batch)>& on_loss = {});

  // Updates, or discards after an overflow, and ends the step.
  void finish(const Backward& backward) const;
  Backward step(unsigned batch = 0);

  std::vector<float> embed(const TensorView& images) const;

  Settings settings;
  std::unique_ptr<Engine> engine;
  Names parameters;  // without their prefix
  std::vector<bool> frozen;
  std::vector<Rate> rates;
  float brightness = 1;            // a factor on all pixels
  std::vector<TensorView> views;   // of the last batch
  std::function<void()> on_views;  // may change them, before they are read

 private:
  EngineSpec spec_;
  std::vector<std::vector<float>> pixels_;
};

}  // namespace core

// An nn.Module that Python runs. The registry owns its tensors and lends them for each call, so that sharding,
// teachers, hooks and checkpoints work on them as on any others.
//
// Both sides share one LibTorch, so tensors cross with their graphs, through an operator that sslrun/_host/models.py
// registers.
#pragma once

#include "core/base/json.hpp"
#include "core/config/python_parts.hpp"
#include "core/engine/nn/pass.hpp"

namespace core {

struct PythonAnswer {
  Json facts;
  Tensors tensors;
};

// Refuses with the problems that the answer lists.
PythonAnswer call_python(const Json& request, const Tensors& tensors);

class PythonModule : public Module {
 public:
  // `request` says what to build; the component's own keys are added to it. `example` is an input of two rows.
  PythonModule(const Scope& scope, const Component& component, Json request, const Tensor& example);
  PythonModule(const PythonModule&) = delete;
  PythonModule& operator=(const PythonModule&) = delete;
  ~PythonModule() override;

  const Json& facts() const { return facts_; }

  // The result, and the features of the patches.
  std::pair<Tensor, Tensor> with_patches(const Tensor& input, Pass& pass) const;

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override { return run(input, pass, false).front(); }
  Tensors run(const Tensor& input, Pass& pass, bool wants_patches) const;

  Json facts_;
  std::map<std::string, size_t> modules_;  // the ids of those within it
  std::vector<Weight> parameters_;
  Tensors frozen_;  // the parameters that need no gradient
  Tensors buffers_;
};

}  // namespace core

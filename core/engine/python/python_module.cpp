#include "core/engine/python/python_module.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include <bit>

#include "core/base/python.hpp"
#include "core/engine/nn/foreign_buffers.hpp"

namespace core {

PythonAnswer call_python(const Json& request, const Tensors& tensors) {
  const std::optional<c10::OperatorHandle> call = c10::Dispatcher::singleton().findSchema({"sslrun::call", ""});
  if (!call) {
    throw Refusal(Problem{"a part of the model is in Python, and that Python has no torch",
                          "install torch there, or set SSLRUN_PYTHON to one that has it"});
  }
  torch::jit::Stack stack = {request.dump(-1, ' ', false, Json::error_handler_t::replace), tensors};
  call->callBoxed(stack);
  PythonAnswer answer{parse_json(stack.at(0).toStringRef()), stack.at(1).toTensorVector()};
  refuse_if_any(problems_in(answer.facts.value("problems", Json::array())));
  return answer;
}

PythonModule::PythonModule(const Scope& scope, const Component& component, Json request, const Tensor& example)
    : Module(scope) {
  Registry& registry = scope.registry;
  const PythonPart part = python_part(component).value();
  request.update({{"subject", part.subject},
                  {"target", part.target},
                  {"args", part.args},
                  {"seed", std::bit_cast<uint64_t>(registry.draw())},
                  {"is_teacher", scope.name.starts_with("teacher.")}});
  const PythonAnswer built = call_python(request, {example});
  facts_ = built.facts;
  if (facts_.at("mixes_images")) registry.note_mixing(scope);
  for (const auto& [name, has_output] : facts_.at("modules").items()) {
    const Scope inner = scope.child(name);
    modules_[name] = inner.id;
    if (has_output) inner.note_output();
  }
  auto next = built.tensors.begin();
  for (const Json& name : facts_.at("parameters")) parameters_.push_back(registry.add_parameter(scope, name, *next++));
  for (const Json& name : facts_.at("frozen"))
    frozen_.push_back(registry.add_buffer(scope, name, *next++, Changes::kInUpdate));
  for (const Json& name : facts_.at("buffers")) buffers_.push_back(registry.add_buffer(scope, name, *next++));
}

PythonModule::~PythonModule() {
  try {
    call_python({{"do", "forget"}, {"id", facts_.at("id")}}, {});
  } catch (const std::exception& error) {
    tell(std::string("warning: ") + error.what());
  }
}

std::pair<Tensor, Tensor> PythonModule::with_patches(const Tensor& input, Pass& pass) const {
  Tensors results;
  as_call(pass, [&] { return (results = run(input, pass, true)).front(); });
  return {results[0], results[1]};
}

Tensors PythonModule::run(const Tensor& input, Pass& pass, bool wants_patches) const {
  const bool is_training = pass.is_training(id());
  Names held;
  Names watched;
  for (const auto& [name, inner] : modules_) {
    if (is_training && !pass.is_training(inner)) held.push_back(name);
    if (pass.watches(inner)) watched.push_back(name);
  }
  Tensors lent = {input};
  for (const Weight weight : parameters_) lent.push_back(pass.use(weight));
  lent.insert(lent.end(), frozen_.begin(), frozen_.end());
  // It works on copies, since only some passes may change the buffers.
  for (const Tensor& buffer : buffers_) lent.push_back(buffer.clone());

  auto [facts, results] = call_python({{"do", "forward"},
                                       {"id", facts_.at("id")},
                                       {"is_training", is_training},
                                       {"held", held},
                                       {"watched", watched},
                                       {"seed", pass.seed(id())},
                                       {"wants_patches", wants_patches}},
                                      lent);
  auto next = results.begin() + (wants_patches ? 2 : 1);
  for (const Json& name : facts.at("activations")) pass.keep(modules_.at(name), *next++);
  if (pass.statistics == Statistics::kBatchAndRecord)
    record_buffers(buffers_, {next, results.end()}, pass.collectives());
  return results;
}

}  // namespace core

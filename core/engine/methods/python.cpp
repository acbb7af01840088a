// A user's own head and loss. The head runs on each view's features, and the loss on the whole batch's results.
#include <ATen/ops/linspace.h>

#include "core/engine/methods/networks.hpp"
#include "core/engine/python/python_module.hpp"

namespace core {
namespace {

class PythonMethod : public Method {
 public:
  PythonMethod(const Scope& head, const Trunk& trunk, const Task& task) : trunk_(trunk.layers) {
    const Tensor features = at::linspace(-1, 1, 2 * trunk.features, head.registry.device()).view({2, -1});
    const auto make = [&](const Scope& scope) {
      return std::make_shared<PythonModule>(scope, task.settings.method,
                                            Json{{"do", "build_head"}, {"classes", task.data.classes}},
                                            features.to(trunk.input.type));
    };
    head_ = make(head);
    if (head_->facts().at("takes_targets")) {
      teacher_.emplace(head.registry, trunk).add("head", make);
    } else {
      head.registry.add_module("teacher");
    }
  }

  // The fixed outputs are the teacher's, if there is one, and then the labels.
  Outputs forward(const Tensors& views, Pass& pass) const override {
    Outputs outputs{run_views({trunk_, head_}, views, pass)};
    if (teacher_) outputs.fixed = (*teacher_)(views, pass);
    outputs.fixed.push_back(pass.labels());
    return outputs;
  }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& /*knobs*/, Collectives& /*collectives*/) const override {
    Tensors all = outputs.trained;
    all.insert(all.end(), outputs.fixed.begin(), outputs.fixed.end());
    const Json request = {{"do", "loss"}, {"id", head_->facts().at("id")}, {"views", outputs.trained.size()}};
    return {call_python(request, all).tensors.front()};
  }

  void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& knobs) const override {
    if (teacher_) teacher_->follow(knobs);
  }

 private:
  Layer trunk_;
  std::shared_ptr<const PythonModule> head_;
  std::optional<Teacher> teacher_;
};

}  // namespace

std::unique_ptr<Method> make_python(const Options& /*options*/, const Scope& head, const Trunk& trunk,
                                    const Task& task) {
  return std::make_unique<PythonMethod>(head, trunk, task);
}

}  // namespace core

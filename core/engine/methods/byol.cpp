// BYOL: from each view, predict the teacher's embedding of the other.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class Byol : public Method {
 public:
  Byol(const Options& options, const Scope& head, const Trunk& trunk)
      : student_{trunk.layers, mlp(head, head_spec(options, trunk, 2)), predictor(head.registry, options)},
        teacher_(head.registry, trunk, head_spec(options, trunk, 2)) {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    return {run_views(student_, views, pass), teacher_(views, pass)};
  }

  bool looks_across_batch() const override { return false; }

  Loss loss(const Outputs& outputs, const Knobs& /*knobs*/, Collectives& /*collectives*/) const override {
    return {crossed_cosines(outputs.trained, outputs.fixed)};
  }

  void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& knobs) const override {
    teacher_.follow(knobs);
  }

 private:
  std::vector<Layer> student_;
  Teacher teacher_;
};

}  // namespace

std::unique_ptr<Method> make_byol(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return std::make_unique<Byol>(options, head, trunk);
}

}  // namespace core

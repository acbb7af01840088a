// MoCo v3: each view's prediction must pick the teacher's key for the other view out of the batch's keys.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class MocoV3 : public Method {
 public:
  MocoV3(const Options& options, const Scope& head, const Trunk& trunk)
      : student_{trunk.layers, mlp(head, head_spec(options, trunk, 3, Ending::kNormWithoutGain)),
                 predictor(head.registry, options)},
        teacher_(head.registry, trunk, head_spec(options, trunk, 3, Ending::kNormWithoutGain)) {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    return {run_views(student_, views, pass), teacher_(views, pass)};
  }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const double temperature = knobs.at("temperature");
    const auto of_view = [&](size_t view) {
      return info_nce(outputs.trained[view], outputs.fixed[1 - view], temperature);
    };
    return {2 * temperature * (of_view(0) + of_view(1))};
  }

  void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& knobs) const override {
    teacher_.follow(knobs);
  }

 private:
  std::vector<Layer> student_;
  Teacher teacher_;
};

}  // namespace

std::unique_ptr<Method> make_moco_v3(const Options& options, const Scope& head, const Trunk& trunk,
                                     const Task& /*task*/) {
  return std::make_unique<MocoV3>(options, head, trunk);
}

}  // namespace core

// The Encoder on LibTorch.
#include "core/model/encoder.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>

#include "core/engine/base/precision.hpp"
#include "core/engine/device.hpp"
#include "core/engine/eval/scores.hpp"
#include "core/engine/model.hpp"
#include "core/engine/trunks/load_weights.hpp"

namespace core {
namespace {

class TorchEncoder : public Scoring<Encoder> {
 public:
  TorchEncoder(const Settings& settings, const EncoderSpec& spec, const std::optional<Weights>& weights)
      : chosen_(choose_device(settings.train, spec.local_rank)),
        type_(type_of(chosen_precision(settings.train, chosen_.fastest_precision))),
        registry_(settings.seed, {chosen_.device}),
        scope_(registry_.add_module("trunk")),
        trunk_(build_trunk(settings.trunk, scope_, {spec.channels, spec.image_size, type_}, true)),
        parallel_(registry_, collectives_of(nullptr)) {
    if (weights) load_weights(*weights, settings.trunk, scope_);
  }

  int64_t feature_size() const override { return trunk_.features; }

  void embed(const TensorView& images, float* features) override {
    const at::NoGradGuard no_gradients;
    parallel_.begin_pass(false);
    Pass pass(parallel_, Statistics::kRunning);
    const Tensor result = (*trunk_.layers)(as_input(tensor_of(images).to(chosen_.device), type_), pass);
    at::from_blob(features, result.sizes()).copy_(result);
  }

  PatchFeatures embed_patches(const TensorView& images, bool with_attention) override {
    if (!trunk_.dense) throw Refusal(Problem{"the trunk gives no features of patches", "leave out --patches"});
    const at::NoGradGuard no_gradients;
    parallel_.begin_pass(false);
    Pass pass(parallel_, Statistics::kRunning);
    return patch_features(trunk_, as_input(tensor_of(images).to(chosen_.device), type_), with_attention, pass);
  }

 private:
  c10::Device scoring_device() const override { return chosen_.device; }
  ChosenDevice chosen_;
  at::ScalarType type_;
  Registry registry_;
  Scope scope_;
  Trunk trunk_;
  DataParallel parallel_;
};

std::unique_ptr<Encoder> make_encoder(const Settings& settings, const EncoderSpec& spec,
                                      const std::optional<Weights>& weights) {
  at::set_num_threads(spec.threads);
  return std::make_unique<TorchEncoder>(settings, spec, weights);
}

}  // namespace
}  // namespace core

const core::MakeEncoder sslrun_make_encoder = core::make_encoder;

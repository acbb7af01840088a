// The Encoder on LibTorch.
#include "core/models/encoder.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>

#include "core/engine/evaluation.hpp"
#include "core/engine/gpu/device.hpp"
#include "core/engine/model.hpp"
#include "core/engine/precision.hpp"
#include "core/engine/trunks/import.hpp"

namespace core {
namespace {

class TorchEncoder : public Scoring<Encoder> {
 public:
  TorchEncoder(const Settings& settings, const EncoderSpec& spec, const std::optional<Weights>& weights)
      : target_(choose_device(settings.train, spec.local_rank)),
        type_(type_of(chosen_precision(settings.train, target_.has_fast_bf16))),
        registry_(settings.seed, {target_.device}),
        scope_(registry_.add_module("trunk")),
        trunk_(build_trunk(settings.trunk, scope_, {spec.channels, spec.image_size, type_})),
        supply_(registry_, peers_of(nullptr)) {
    if (weights) import_weights(*weights, scope_);
  }

  int64_t feature_size() const override { return trunk_.features; }

  void embed(const TensorView& images, float* features) override {
    const at::NoGradGuard no_gradients;
    supply_.begin_pass(false);
    Pass pass(supply_, Statistics::kRunning);
    const Tensor result = (*trunk_.layers)(as_input(tensor_of(images).to(target_.device), type_), pass);
    at::from_blob(features, result.sizes()).copy_(result);
  }

 private:
  c10::Device scoring_device() const override { return target_.device; }
  Target target_;
  at::ScalarType type_;
  Registry registry_;
  Scope scope_;
  Trunk trunk_;
  Supply supply_;
};

std::unique_ptr<Encoder> make_encoder(const Settings& settings, const EncoderSpec& spec,
                                      const std::optional<Weights>& weights) {
  at::set_num_threads(spec.threads);
  return std::make_unique<TorchEncoder>(settings, spec, weights);
}

}  // namespace
}  // namespace core

const core::MakeEncoder sslrun_make_encoder = core::make_encoder;

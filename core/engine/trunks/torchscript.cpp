// A user's own trunk. Its tensors move into the registry, and are put back into the script's slots for each call, so
// that sharding, teachers, hooks and checkpoints work on them as on any others.
#include <ATen/autocast_mode.h>
#include <torch/csrc/jit/serialization/import.h>

#include "core/engine/nn/foreign_buffers.hpp"
#include "core/engine/nn/pass.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {
namespace {

namespace jit = torch::jit;

// A script does not cast its own weights, and its norms want theirs in float32.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType type) : device_(device) {
    if (type != at::kFloat) at::autocast::set_autocast_dtype(device, type);
    at::autocast::set_autocast_enabled(device, type != at::kFloat);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();
  }

 private:
  at::DeviceType device_;
};

// A script's error ends with its cause, after a traceback.
std::string last_line(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  std::string text = own != nullptr ? own->msg() : error.what();
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

class Scripted : public Module {
 public:
  Scripted(const Scope& scope, const Setting& file, const TrunkInput& spec)
      : Module(scope), device_(scope.registry.device()) {
    scope.registry.note_mixing(scope);  // as it may
    const std::string& path = std::get<std::string>(file.items.front());
    const std::string subject = file.origin.prefix() + "trunk.file: " + shown(path);
    try {
      script_ = jit::load(path, device_);
    } catch (const std::exception& error) {
      throw Refusal(Problem{subject + " cannot be loaded: " + last_line(error),
                            "save it again with the PyTorch that ssl-run --version names, using only its operators"});
    }
    features_ = try_out(subject, spec);
    if (!scope.name.starts_with("teacher.") && holds_statistics_still(spec)) {
      scope.registry.note_doubt(subject +
                                " has BatchNorm whose statistics do not move in training, as after torch.jit.trace in "
                                "eval mode; to train them, save it with torch.jit.script");
    }
    std::map<const void*, Weight> known;
    take_tensors(script_, scope, known);
    if (scope.name.starts_with("teacher.")) find_dropouts();
    if (parameters_.empty())
      throw Refusal(
          Problem{subject + " has no parameters", "save it without torch.jit.freeze or optimize_for_inference"});
  }

  int64_t features() const { return features_; }

 private:
  template <class Held>
  struct Slot {
    jit::Module owner;
    size_t index;
    Held held;

    void set(const Tensor& tensor) const { owner._ivalue()->setSlot(index, tensor); }
  };

  // Tensors of other types, and masks that hold infinities, stay in the script as constants. `known` keeps tied
  // parameters tied.
  void take_tensors(const jit::Module& module, const Scope& scope, std::map<const void*, Weight>& known) {
    modules_.emplace_back(scope.id, module);
    for (size_t i = 0; i < module.type()->numAttributes(); ++i) {
      const std::string& name = module.type()->getAttributeName(i);
      const c10::IValue value = module._ivalue()->getSlot(i);
      if (value.isModule()) take_tensors(value.toModule(), scope.child(name), known);
      if (!value.isTensor() || !(module.type()->is_parameter(i) || module.type()->is_buffer(i))) continue;
      const Tensor& tensor = value.toTensor();
      const Tensor plain = tensor.detach().to(at::kCPU, tensor.is_floating_point() ? at::kFloat : tensor.scalar_type());
      if (plain.numel() == 0 || !plain.isfinite().all().item<bool>()) continue;
      if (tensor.requires_grad()) {
        if (!known.contains(tensor.data_ptr()))
          known[tensor.data_ptr()] = scope.registry.add_parameter(scope, name, plain);
        parameters_.push_back({module, i, known.at(tensor.data_ptr())});
      } else if (plain.is_floating_point() || plain.scalar_type() == at::kLong) {
        buffers_.push_back({module, i, scope.registry.add_buffer(scope, name, plain)});
      }
    }
  }

  // A teacher's targets are not random, though its BatchNorm uses the batch's statistics.
  void find_dropouts() {
    for (const jit::Module& module : script_.modules()) {
      const std::string kind = module.type()->name().has_value() ? module.type()->name()->name() : "";
      if (kind.starts_with("Dropout") || kind.ends_with("Dropout") || kind == "DropPath" || kind == "StochasticDepth")
        held_in_eval_.push_back(module);
    }
  }

  Tensor two_images(const TrunkInput& spec) const {
    const Shape shape = {2, spec.channels, spec.image_size, spec.image_size};
    return at::linspace(-1, 1, c10::multiply_integers(shape), device_).view(shape).to(spec.type);
  }

  // Leaves the buffers as they were. A script that fails in training is for the rehearsal to report.
  bool holds_statistics_still(const TrunkInput& spec) const {
    const at::NoGradGuard no_gradients;
    std::vector<std::pair<Tensor, Tensor>> buffers;
    bool has_statistics = false;
    for (const auto& [name, buffer] : script_.named_buffers()) {
      buffers.emplace_back(buffer, buffer.clone());
      has_statistics |= name.ends_with("running_mean");
    }
    try {
      if (has_statistics) run(two_images(spec), true);
    } catch (const std::exception&) {
      has_statistics = false;
    }
    bool has_moved = false;
    for (const auto& [buffer, before] : buffers) {
      if (buffer.equal(before)) continue;
      has_moved = true;
      buffer.copy_(before);
    }
    return has_statistics && !has_moved;
  }

  // Gives the number of features.
  int64_t try_out(const std::string& subject, const TrunkInput& spec) const {
    const at::NoGradGuard no_gradients;
    const Tensor images = two_images(spec);
    const auto attempt = [&](const Tensor& input) {
      try {
        return run(input, false);
      } catch (const std::exception& error) {
        throw Refusal(
            Problem{subject + " fails on images of " + c10::str(images.sizes()) + ": " + last_line(error),
                    "check data.channels and data.image_size, and that forward takes one tensor and gives one"});
      }
    };
    const Tensor features = attempt(images);
    if (features.dim() != 2 || features.size(0) != 2 || features.size(1) == 0) {
      throw Refusal(Problem{subject + " gives " + c10::str(features.sizes()) +
                                " for 2 images, expected [images, features] or [images, features, height, width]",
                            "pool or flatten at the end of its forward"});
    }
    if (!features[0].allclose(attempt(at::stack({images[0], images[0]}))[0], 0.01, 1e-3, /*equal_nan=*/true)) {
      throw Refusal(Problem{subject + " gives an image other features in another batch, even in eval mode",
                            "save it with torch.jit.script; torch.jit.trace fixes the mode of BatchNorm and dropout"});
    }
    return features.size(1);
  }

  // `pass` says which modules are held in eval mode.
  Tensor run(const Tensor& images, bool is_training, const Pass* pass = nullptr) const {
    // The optimising executor changes its kernels after the first calls, so a resumed run would not repeat.
    const jit::GraphOptimizerEnabledGuard plain(false);
    const Autocast autocast(device_.type(), images.scalar_type());
    jit::Module script = script_;
    script.train(is_training);
    for (jit::Module module : held_in_eval_) module.eval();
    for (auto [id, module] : modules_) {
      if (pass != nullptr && !pass->is_training(id) && module.hasattr("training")) module.setattr("training", false);
    }
    // Grey images count as contiguous already, and their strides would still make the script run channels-last. There
    // oneDNN writes past a buffer in narrow 1x1 convolutions with a stride.
    const Tensor result = script.forward({images.clone(at::MemoryFormat::Contiguous)}).toTensor();
    return (result.dim() == 4 ? result.mean({2, 3}) : result).to(images.scalar_type());
  }

  Tensor forward(const Tensor& images, Pass& pass) const override {
    for (const Slot<Weight>& slot : parameters_) slot.set(pass.use(slot.held));
    // The script works on copies, since only some passes may change the buffers.
    Tensors buffers;
    Tensors copies;
    for (const Slot<Tensor>& slot : buffers_) slot.set(copies.emplace_back(buffers.emplace_back(slot.held).clone()));
    if (pass.is_training()) {  // for dropout
      at::Generator generator = at::globalContext().defaultGenerator(device_);
      generator.set_current_seed(pass.seed(id()));
    }
    Tensor result = run(images, pass.is_training(), &pass);
    if (pass.statistics == Statistics::kBatchAndRecord) record_buffers(buffers, copies, pass.collectives());
    return result;
  }

  at::Device device_;
  jit::Module script_;
  std::vector<std::pair<size_t, jit::Module>> modules_;  // with their ids
  std::vector<jit::Module> held_in_eval_;
  int64_t features_ = 0;
  std::vector<Slot<Weight>> parameters_;
  std::vector<Slot<Tensor>> buffers_;
};

}  // namespace

Trunk make_torchscript(const Component& trunk, const Scope& scope, const TrunkInput& spec) {
  const auto script = std::make_shared<Scripted>(scope, trunk.options["file"], spec);
  return {script, script->features()};
}

}  // namespace core

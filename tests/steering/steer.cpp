// Steers the data and the model as its options say, and writes what it sees to seen-RANK.jsonl.
#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include <sslrun/hook.hpp>

namespace {

bool holds(const std::vector<int64_t>& steps, int64_t step) { return std::ranges::count(steps, step) > 0; }

struct Steer {
  sslrun::Knob knob;
  std::vector<double> factors;
  sslrun::MutableTensors sampler;
  std::vector<double> weights;
  sslrun::MutableTensors pixels;
  double brightness{};
  sslrun::Modules modules;
  std::string pattern;
  int64_t held_until{};
  std::vector<int64_t> embed_at;
  std::string from;
  sslrun::Tensors inputs;
  sslrun::Tensors watch;
  sslrun::host::FreezeModules freeze_modules;
  sslrun::host::EvalMode eval_mode;
  sslrun::host::Embed embed;
  sslrun::host::EmbedSamples embed_samples;

  static void note(const sslrun::Run& run, const sslrun::Tensor& tensor, std::string_view name) {
    const auto listed = [](auto span) { return std::vector<double>(span.begin(), span.end()); };
    const bool is_float = tensor.raw().dl.dtype.code == kDLFloat;
    std::ofstream(std::string(run.out_dir) + "/seen-" + std::to_string(run.rank) + ".jsonl", std::ios::app)
        << nlohmann::json{{"name", name},
                          {"step", run.step},
                          {"shape", listed(tensor.shape())},
                          {"values", is_float ? listed(tensor.floats()) : listed(tensor.ints())}}
        << '\n';
  }

  // For the step after this one. The last factor holds from then on.
  void turn(const sslrun::Run& run) const {
    if (!factors.empty()) knob.set(factors[std::min<size_t>(run.step, factors.size() - 1)]);
  }

  void on_start(const sslrun::Run& run) const {
    if (run.step > 0) return;
    turn(run);
    if (held_until > 0) hold(true);
  }

  void hold(bool is_held) const {
    freeze_modules(modules, pattern, is_held);
    eval_mode(modules, pattern, is_held);
  }

  void on_pixels(const sslrun::Run& /*run*/) const {
    for (const sslrun::MutableTensor& view : pixels.edit()) std::ranges::fill(view.mutable_floats(), brightness);
  }

  void on_loss(const sslrun::Run& run) const {
    for (const sslrun::Tensor& tensor : watch.get()) note(run, tensor, tensor.name());
    if (!holds(embed_at, run.step)) return;
    const sslrun::Tensor view = inputs.one();
    note(run, embed(from, view.floats(), view.shape()[2]), "embed");
  }

  void on_step(const sslrun::Run& run) const {
    turn(run);
    if (run.step == held_until) hold(false);
    if (holds(embed_at, run.step)) note(run, embed_samples(from, "test", {2, 0}), "embed_samples");
    // In the middle of the first epoch, so that they hold from the second.
    for (const sslrun::MutableTensor& tensor : sampler.edit()) {
      for (size_t i = 0; run.step == 2 && i < tensor.floats().size(); ++i)
        tensor.mutable_floats()[i] = static_cast<float>(weights[i % weights.size()]);
    }
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Steer, "steer", "1.0.0", "Steers, and tells what it sees.",
            SSLRUN_OPTION(knob, "loss_weight", ""), SSLRUN_OPTION(factors, "", ""), SSLRUN_OPTION(sampler, "", ""),
            SSLRUN_OPTION(weights, "1", ""), SSLRUN_OPTION(pixels, "", ""), SSLRUN_OPTION(brightness, "1", ""),
            SSLRUN_OPTION(modules, "trunk.*", ""), SSLRUN_OPTION(pattern, "trunk.layer1", ""),
            SSLRUN_OPTION(held_until, "0", ""), SSLRUN_OPTION(embed_at, "", ""), SSLRUN_OPTION(from, "trunk", ""),
            SSLRUN_OPTION(inputs, "inputs.view0", ""), SSLRUN_OPTION(watch, "", ""),
            SSLRUN_REQUIRES(freeze_modules), SSLRUN_REQUIRES(eval_mode), SSLRUN_REQUIRES(embed),
            SSLRUN_REQUIRES(embed_samples),
            SSLRUN_ON(on_start), SSLRUN_ON(on_pixels), SSLRUN_ON(on_loss), SSLRUN_ON(on_step))
// clang-format on

// surface.c, in C++.
#include <algorithm>

#include <sslrun/hook.hpp>

struct Surface {
  bool loud{};
  int64_t pause_at{};
  int64_t stop_at{};
  double weight{};
  std::string mode;
  std::filesystem::path file;
  sslrun::Secret token;
  std::vector<int64_t> skip_at;
  std::vector<double> factors;
  sslrun::Reads loss;
  sslrun::Writes total;
  sslrun::Writes distance;
  sslrun::Knob knob;
  sslrun::Tensors features;
  sslrun::Tensors losses;
  sslrun::Tensors indices;
  sslrun::Tensors weights;
  sslrun::MutableTensors grads;
  sslrun::Copies average;
  sslrun::Method<std::string(std::string)> checkpoint_model;
  sslrun::Method<void()> absent;
  sslrun::host::Log log;
  sslrun::host::Skip skip;
  sslrun::host::Stop stop;
  sslrun::host::Interrupt interrupt;
  sslrun::host::SampleName sample_name;
  sslrun::host::Norm norm;
  sslrun::host::Scale scale;
  sslrun::host::Lerp lerp;
  sslrun::host::AddLoss add_loss;
  double sum = 0;

  double scaled_sum(double by) const { return by * sum; }

  void on_start(const sslrun::Run& /*run*/) const {
    if (loud) log(mode + " " + file.string() + " " + std::to_string(token.text.size()) + (absent ? " 1" : " 0"));
  }

  void on_batch(const sslrun::Run& run) const {
    if (!factors.empty()) knob.set(factors[static_cast<size_t>(run.step) % factors.size()]);
  }

  void on_loss(const sslrun::Run& run) const {
    const std::span<const float> each = losses.one().floats();
    const std::string name = sample_name(indices.one().ints()[std::ranges::max_element(each) - each.begin()]);
    if (loud) log("hardest at " + std::to_string(run.step) + ": " + name);

    const sslrun::Tensor tensor = features.one();
    std::vector<float> gradient;
    double squares = 0;
    for (const double x : tensor.floats()) {
      squares += x * x;
      gradient.push_back(static_cast<float>(2 * weight * x));
    }
    add_loss(tensor, weight * squares, gradient);
  }

  void on_backward(const sslrun::Run& run) const {
    if (const auto all = grads.edit(); !all.empty()) all[0].mutable_floats()[0] = 0;
    if (std::ranges::count(skip_at, run.step) > 0) skip("as asked");
    scale(grads, 0.5);
  }

  void on_update(const sslrun::Run& /*run*/) const {
    lerp(average, weights, 0.25);
    distance.set(norm(average));
  }

  void on_step(const sslrun::Run& run) {
    if (const auto reading = loss.get()) sum += reading->value;
    total.set(sum);
    if (run.step == pause_at) return interrupt("as asked");
    if (run.step != stop_at) return;
    checkpoint_model("surface");
    stop("as asked");
  }
};

// clang-format off
SSLRUN_HOOK(Surface, "surface", "1.0.0", "Uses the whole surface.",
            SSLRUN_OPTION(loud, "false", "Whether to log."),
            SSLRUN_OPTION(pause_at, "0", "When to interrupt."),
            SSLRUN_OPTION(stop_at, "0", "When to stop."),
            SSLRUN_OPTION(weight, "0.01", "Of the added term.").min("0").max("1"),
            SSLRUN_OPTION(mode, "plain", "A choice.").choices("plain, fancy"),
            SSLRUN_OPTION(file, "/none", "A path."),
            SSLRUN_OPTION(token, "", "A secret."),
            SSLRUN_OPTION(skip_at, "", "When to skip."),
            SSLRUN_OPTION(factors, "1", "Of the knob.").min("0.1").max("10"),
            SSLRUN_OPTION(loss, "loss", "Summed."),
            SSLRUN_OPTION(total, "surface/total", ""),
            SSLRUN_OPTION(distance, "surface/norm", "").rare(),
            SSLRUN_OPTION(knob, "temperature", ""),
            SSLRUN_OPTION(features, "outputs.features", ""),
            SSLRUN_OPTION(losses, "samples.loss", ""),
            SSLRUN_OPTION(indices, "samples.index", ""),
            SSLRUN_OPTION(weights, "parameters.*", ""),
            SSLRUN_OPTION(grads, "gradients.*", ""),
            SSLRUN_OPTION(average, "parameters.*", ""),
            SSLRUN_REQUIRES(checkpoint_model), SSLRUN_OPTIONAL(absent),
            SSLRUN_REQUIRES(log), SSLRUN_REQUIRES(skip), SSLRUN_REQUIRES(stop), SSLRUN_REQUIRES(interrupt),
            SSLRUN_REQUIRES(sample_name), SSLRUN_REQUIRES(norm), SSLRUN_REQUIRES(scale), SSLRUN_REQUIRES(lerp),
            SSLRUN_REQUIRES(add_loss),
            SSLRUN_PROVIDES(scaled_sum, "(f64) -> f64"),
            SSLRUN_AFTER("lr_schedule"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_batch), SSLRUN_ON(on_loss), SSLRUN_ON(on_backward), SSLRUN_ON(on_update),
            SSLRUN_ON(on_step),
            SSLRUN_SAVED(sum))
// clang-format on

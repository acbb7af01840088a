#include "core/model/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config/patterns.hpp"
#include "core/config/yaml.hpp"
#include "core/model/weights_fit.hpp"

namespace core {
namespace {

// These keys change what a trunk computes, and no tensor's shape.
void compare_with_their_run(const Weights& weights, const Component& trunk, Names& warnings) {
  Problems ignored;
  const Node theirs = parse_yaml(weights.config, std::make_shared<const Source>(), ignored)["trunk"];
  const Node own = trunk.options.written();
  for (const char* key : {"heads", "pool", "norm_eps"}) {
    if (theirs[key].is_null() || own[key].is_null() || theirs[key].text == own[key].text) continue;
    warnings.push_back(
        fmt::format("{0} was trained with trunk.{1} {2}, and this trunk has {3}, which gives other features; "
                    "set {4}.{1} to {2}",
                    weights.subject, key, theirs[key].text, own[key].text, trunk.section));
  }
}

// Weights that get other inputs than they were trained on score too low, and a run's gain then looks too large.
void doubt_normalization(const Settings& settings, const Weights& weights, int64_t channels, Names& warnings) {
  const Component* own = settings.views.empty() ? nullptr : settings.views.front().normalization();
  const auto is_given = [&](const std::string& key) {
    return settings.data.has("normalize." + key) || own->options[key].origin.source != nullptr;
  };
  if (own == nullptr || is_given("mean") || is_given("std")) return;
  if (weights.config.empty()) {
    if (channels != 3) return;
    warnings.push_back(fmt::format(
        "{} does not tell how its images were normalised, so the default mean and std are used; for "
        "ImageNet's, add --set 'data.normalize={{mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}'",
        weights.subject));
    return;
  }
  Problems ignored;
  const Settings run = read_settings(parse_yaml(weights.config, std::make_shared<const Source>(), ignored), ignored);
  const Component* theirs = run.views.empty() ? nullptr : run.views.front().normalization();
  if (theirs == nullptr) return;
  const auto text_of = [](const Component& normalize) {
    return fmt::format("{{mean: [{}], std: [{}]}}", fmt::join(normalize.options.numbers("mean"), ", "),
                       fmt::join(normalize.options.numbers("std"), ", "));
  };
  if (text_of(*theirs) == text_of(*own)) return;
  warnings.push_back(
      fmt::format("{} was trained on images that were normalised otherwise; add --set 'data.normalize={}'",
                  weights.subject, text_of(*theirs)));
}

void check_trunk(const Settings& settings, const Component& trunk, const TrunkUse& use, Problems& problems,
                 Names& warnings) {
  if (const auto check = find_spec(trunks(), trunk.name)->check_inputs) collect(problems, [&] { check(trunk, use); });
  if (!trunk.options.has("weights") || !settings.reads_weights) return;
  collect(problems, [&] {
    const Weights weights = read_weights(trunk);
    if (const std::optional<Layout> layout = layout_of(trunk, use.channels, use.image_size))
      check_weights(weights, *layout, trunk);
    compare_with_their_run(weights, trunk, warnings);
    if (&trunk == &settings.trunk) doubt_normalization(settings, weights, use.channels, warnings);
  });
}

// A ViT would drop the edges of such a view, and its patches would be matched to the wrong ones of the student.
void check_teacher_sees_whole_views(const Component& teacher, const TrunkUse& use, Problems& problems) {
  const auto patch_size = find_spec(trunks(), teacher.name)->patch_size;
  const int64_t patch = patch_size != nullptr ? patch_size(teacher.options, use.image_size) : 1;
  const auto odd = std::ranges::find_if(use.view_sizes, [&](int64_t size) { return size % patch != 0; });
  if (odd == use.view_sizes.end() || use.image_size % patch != 0) return;
  problems.push_back({fmt::format("{}method.teacher has patches of {} pixels, expected them to divide a view of {}",
                                  teacher.origin.prefix(), patch, *odd),
                      fmt::format("set method.teacher.image_size to {}, or resize the view", use.image_size)});
}

void check_teacher(const Settings& settings, const Component& teacher, TrunkUse use, Problems& problems,
                   Names& warnings) {
  if (const std::optional<int64_t> own = teacher.options.integer_if_given("image_size")) {
    use.image_size = *own;
    use.view_sizes = {*own};
  }
  use.size_key = "method.teacher.image_size";
  check_trunk(settings, teacher, use, problems, warnings);
  check_teacher_sees_whole_views(teacher, use, problems);
  for (const char* key : {"mean", "std"}) {
    const int64_t count = std::ssize(teacher.options[key].items);
    if (count <= 1 || count == use.channels) continue;
    problems.push_back({fmt::format("{}method.teacher.{} has {}, expected 1 or one for each of the {}",
                                    teacher.options[key].origin.prefix(), key, counted(count, "value"),
                                    counted(use.channels, "channel")),
                        "correct the list, or data.channels"});
  }
}

// Without `weights`. A script or a factory may bring its own.
bool is_random(const Component& trunk) {
  if (trunk.name == "timm") return !trunk.options.flag("pretrained");
  return trunk.name != "torchscript" && trunk.name != "python";
}

// The largest factor on the rate of any of the trunk's tensors that the config lets train.
double largest_lr_scale(const Settings& settings, const Layout& layout) {
  double largest = 0;
  for (const auto& [name, shape] : layout) {
    double scale = 1;
    bool is_frozen = false;
    for (const Component& rule : settings.modules) {
      if (!reaches(rule.name, "trunk." + name)) continue;
      if (rule.options.has("lr_scale")) scale = rule.options.number("lr_scale");
      if (rule.options.has("frozen")) is_frozen = rule.options.flag("frozen");
    }
    const auto is_held = find_spec(trunks(), settings.trunk.name)->is_frozen;
    const bool is_new = name.find(".lora_") != std::string::npos || name == "mask_token";
    if (shape.size() > 1 && !is_frozen && !is_new && (is_held == nullptr || !is_held(settings.trunk.options, name)))
      largest = std::max(largest, scale);
  }
  return largest;
}

}  // namespace

std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size) {
  const auto layout = find_spec(trunks(), trunk.name)->layout;
  return layout != nullptr ? std::optional(layout(trunk, channels, image_size)) : std::nullopt;
}

void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems, Names& warnings) {
  if (SSLRUN_HAS_CUDA == 0 && settings.train.text("device") == "cuda") {
    problems.push_back({settings.train["device"].origin.prefix() +
                            "train.device is cuda, and this ssl-run is built against a LibTorch without CUDA",
                        "set it to auto or cpu, or build with SSLRUN_DEVICE=cuda"});
  }
  TrunkUse use{channels, image_size, {}, settings.method.name};
  for (const View& view : settings.views) use.view_sizes.push_back(view.size(image_size));
  check_trunk(settings, settings.trunk, use, problems, warnings);
  if (settings.teacher) check_teacher(settings, *settings.teacher, use, problems, warnings);
}

Names doubts_about_weights(const Settings& settings, int64_t channels, int64_t image_size) {
  Names doubts;
  if (settings.teacher && !settings.teacher->options.has("weights") && is_random(*settings.teacher))
    doubts.emplace_back(
        "method.teacher has no weights, so the student learns from a random network; set method.teacher.weights");
  const std::optional<Layout> layout = layout_of(settings.trunk, channels, image_size);
  if (!settings.trunk.options.has("weights") || !layout) return doubts;
  // About ten times the rates at which such trunks are usually fine-tuned. A norm after each convolution forgives more.
  const std::map<std::string, double> limits = {{"adamw", 3e-4}, {"sgd", 0.03}, {"lars", 1}};
  const bool is_vit = find_spec(trunks(), settings.trunk.name)->is_vit();
  const double limit = limits.at(settings.optimizer.name) * (is_vit ? 1 : 10);
  const double rate = settings.optimizer.options.number("lr") * largest_lr_scale(settings, *layout);
  if (rate <= limit) return doubts;
  doubts.push_back(
      fmt::format("the trunk starts from weights, and a rate of {:.3g} with {} is likely to wreck them; add --set "
                  "modules.trunk.lr_scale={:.2g}, or see configs/continue.yaml",
                  rate, settings.optimizer.name, limit / 10 / settings.optimizer.options.number("lr")));
  return doubts;
}

}  // namespace core

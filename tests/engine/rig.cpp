#include "tests/engine/rig.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/config/components.hpp"
#include "core/config/yaml.hpp"

namespace core {

constexpr int64_t kRigImages = 12;
constexpr int64_t kRigClasses = 3;

Settings settings_of(const std::string& config) {
  Problems problems;
  const auto source = std::make_shared<const Source>();
  Node node = parse_yaml(
      "{data: {train: 'fashion-mnist:train'}, trunk: {widths: [4, 5, 6, 7]}, method: {hidden_size: 9, output_size: 5},"
      " train: {batch_size: 8, precision: fp32, device: cpu}}",
      source, problems);
  const Node given = parse_yaml(config, source, problems);
  if (!given["trunk"]["name"].is_null()) node.erase("trunk");
  if (const MethodSpec* method = find_spec(methods(), given["method"]["name"].text);
      method != nullptr && std::ranges::count(method->keys, "hidden_size", &Key::name) == 0)
    node.erase("method");
  overlay(node, given);
  Settings settings = read_settings(node, problems);
  refuse_if_any(problems);
  return settings;
}

const void* symbol_of_engine(const char* name) {
  void* library = dlopen(SSLRUN_ENGINE, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return dlsym(library, name);
}

MakeEngine engine_maker() { return *static_cast<const MakeEngine*>(symbol_of_engine("sslrun_make_engine")); }

std::vector<float> noise(size_t count, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(count);
  for (float& value : values) value = (static_cast<float>(generator() >> 8) * 0x1p-23F) - 1;
  return values;
}

Rig::Rig(const std::string& config, int64_t channels, int64_t size, int threads, const Make& make)
    : settings(settings_of(config)), spec_{channels, size, settings.train.integer("accumulate"), threads} {
  spec_.data = {kRigImages, kRigClasses, 2};
  engine = make(settings, spec_);
  for (const std::string& name : engine->tensor_names()) {
    if (name.starts_with("parameters.")) parameters.push_back(name.substr(name.find('.') + 1));
  }
  frozen.resize(parameters.size());
  rates.assign(parameters.size(), {settings.knobs.at("lr"), settings.knobs.at("weight_decay")});
}

size_t Rig::id(const std::string& name) const {
  const Names& names = engine->tensor_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::out_of_range("no tensor " + name);
  return found - names.begin();
}

Values Rig::values(const std::string& name) const {
  const TensorView tensor = view(name);
  if (tensor.element == Element::kInt64) return {tensor.ints(), tensor.ints() + tensor.count()};
  return {tensor.floats(), tensor.floats() + tensor.count()};
}

void Rig::fill(const std::string& name, float value) const {
  std::fill_n(view(name).floats(), view(name).count(), value);
}

Snapshot Rig::snapshot(const Names& prefixes) const {
  Snapshot all;
  for (const std::string& name : engine->tensor_names()) {
    const bool wanted =
        std::ranges::any_of(prefixes, [&](const std::string& start) { return name.starts_with(start); });
    if (wanted && has(name)) all[name] = values(name);
  }
  return all;
}

void Rig::freeze(const std::string& prefix) {
  for (size_t i = 0; i < parameters.size(); ++i) frozen[i] = parameters[i].starts_with(prefix);
}

Backward Rig::run_backward(unsigned batch, const std::function<void(int64_t)>& on_loss) {
  const int64_t images = settings.train.integer("batch_size");
  pixels_.clear();
  views.clear();
  for (const View& view : settings.views) {
    const int64_t size = view.size(spec_.image_size);
    const int64_t row = size * spec_.channels;
    const auto seed = static_cast<unsigned>((settings.views.size() * batch) + views.size());
    views.push_back({pixels_.emplace_back(noise(images * size * row, seed)).data(),
                     Element::kFloat32,
                     {images, spec_.channels, size, size},
                     {size * row, 1, row, spec_.channels}});
  }
  std::vector<uint64_t> keys(images);
  std::iota(keys.begin(), keys.end(), batch * images);
  StepInput input{views, keys};
  for (const uint64_t key : keys) {
    input.indices.push_back(static_cast<int64_t>(key % kRigImages));
    input.labels.push_back(static_cast<int64_t>(key % kRigClasses));
  }
  engine->begin_step(input);
  if (on_views) on_views();
  for (const TensorView& view : views) scale(view, brightness);
  for (int64_t micro_batch = 0; micro_batch < spec_.micro_batches; ++micro_batch) {
    engine->forward(micro_batch, frozen);
    engine->compute_loss(settings.knobs);
    if (on_loss) on_loss(micro_batch);
    engine->backward();
  }
  return engine->finish_backward();
}

void Rig::finish(const Backward& backward) const {
  if (backward.overflowed) {
    engine->discard_update();
  } else {
    engine->update(rates);
  }
  engine->end_step();
}

Backward Rig::step(unsigned batch) {
  const Backward backward = run_backward(batch);
  finish(backward);
  return backward;
}

std::vector<float> Rig::embed(const TensorView& images) const {
  std::vector<float> features(images.shape[0] * engine->feature_size());
  engine->embed(images, features.data());
  return features;
}

}  // namespace core

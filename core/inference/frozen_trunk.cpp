#include "core/inference/frozen_trunk.hpp"

#include <fmt/format.h>

#include "core/base/python.hpp"
#include "core/config/layers.hpp"
#include "core/config/python_parts.hpp"
#include "core/config/yaml.hpp"
#include "core/model/check.hpp"
#include "core/model/engine_library.hpp"
#include "core/model/run_weights.hpp"
#include "core/model/weights_fit.hpp"
#include "core/ranks/threads.hpp"

namespace core {
namespace {

void put(Node& config, const std::string& section, const std::string& key, const std::string& text) {
  Node changed = config[section];
  changed.set(key, text.empty() ? Node{} : Node::scalar(text));
  config.set(section, changed);
}

// The run's config, with what `auto` meant for the model written in, and without what was about the run's machine.
Node config_of(const Checkpoint& checkpoint, const Weights& weights, Problems& problems) {
  const CheckpointRecord& record = checkpoint.record;
  Node config = parse_yaml(record.config, std::make_shared<const Source>("the run's config"), problems);
  put(config, "data", "channels", std::to_string(record.channels));
  if (record.image_size > 0) put(config, "data", "image_size", std::to_string(record.image_size));
  const TrunkSpec* spec = find_spec(trunks(), config["trunk"]["name"].text);
  if (const auto found = weights.tensors.find("patch_embed.proj.weight");
      found != weights.tensors.end() && spec != nullptr && spec->is_vit()) {
    put(config, "trunk", "patch_size", std::to_string(found->second.shape.back()));
  }
  for (const char* key : {"weights", "weights_prefix", "weights_digest", "lora_rank", "pretrained"})
    put(config, "trunk", key, "");
  // Only the trunk is built, and so a teacher's weights need not be at hand.
  if (Node method = config["method"]; !method["teacher"].is_null()) {
    method.erase("teacher");
    config.set("method", method);
  }
  put(config, "data", "workers", "");
  for (const char* key : {"device", "threads"}) put(config, "train", key, "");
  // int16 evaluates in fp32, on any device.
  if (const std::string precision = config["train"]["precision"].text; precision != "fp32")
    put(config, "train", "precision", precision == "int16" ? "fp32" : "");
  for (const char* name : {"knn", "linear"}) {
    if (config["eval"][name].is_scalar()) put(config, "eval", name, "");
  }
  return config;
}

InputFormat format_of(const Options& data) {
  const std::optional<int64_t> size = data.integer_if_given("image_size");
  const std::optional<int64_t> channels = data.integer_if_given("channels");
  return size && channels ? InputFormat{*size, *channels} : input_format(data, *open_split(data, "train"));
}

}  // namespace

FrozenTrunk open_trunk(const TrunkRequest& request, ConfigReader& reader) {
  Problems problems;
  FrozenTrunk trunk{.settings = {}, .format = {}, .weights = {}, .step = {}, .source = request.path};
  Node config;
  if (request.path.extension() == ".safetensors") {
    throw Refusal(Problem{
        fmt::format("{} holds only weights, expected an output folder, a checkpoint or a config", shown(request.path)),
        "name a config with its trunk, and add --set trunk.weights=" + shown(request.path)});
  }
  if (std::error_code absent;
      fs::is_regular_file(request.path, absent) && !step_in_name(target_of_label(request.path))) {
    if (!request.from.empty()) problems.push_back({"--from needs a run, and this is a config", "leave it out"});
    config = reader.load(request.path, request.sets, problems);
    if (config["data"]["train"].is_null()) put(config, "data", "train", request.stand_in_data);
  } else {
    const Checkpoint checkpoint = find_checkpoint(request.path);
    trunk.weights = weights_of(checkpoint, request.from);
    trunk.step = checkpoint.record.position.step;
    trunk.source = checkpoint.folder;
    config = config_of(checkpoint, *trunk.weights, problems);
    for (const std::string& assignment : request.sets) apply_set(config, assignment, problems);
  }
  const Settings& settings = trunk.settings = reader.read(config, problems);
  trunk.settings.teacher.reset();
  if (trunk.weights && settings.trunk.options.has("weights")) {
    problems.push_back({fmt::format("--set trunk.weights would replace those of {}", shown(trunk.source)),
                        "leave it out, or name a config in place of the run"});
  }
  refuse_if_any(problems);
  if (const std::optional<PythonPart> part = python_part(settings.trunk)) {
    check_python_parts({*part}, problems);
    refuse_if_any(problems);
    require_python();
  }

  const auto [size, channels] = trunk.format = format_of(settings.data);
  check_normalization(settings, channels, problems);
  Names warnings;
  check_model(settings, channels, size, problems, warnings);
  for (const std::string& warning : warnings) tell("warning: " + warning);
  if (const std::optional<Layout> layout = layout_of(settings.trunk, channels, size); layout && trunk.weights)
    collect(problems, [&] { check_weights(*trunk.weights, *layout, settings.trunk); });
  refuse_if_any(problems);
  return trunk;
}

void check_usable(const FrozenTrunk& trunk, const Dataset& data, Problems& problems) {
  check_channels(data, trunk.format.channels, problems);
  if (!skips_bad_images(trunk.settings)) problems.insert(problems.end(), data.flaws().begin(), data.flaws().end());
}

int FrozenTrunk::threads() const {
  return static_cast<int>(settings.train.integer_if_given("threads").value_or(available_threads(rank_info.local_size)));
}

std::unique_ptr<Encoder> FrozenTrunk::load() const {
  return load_encoder()(settings, {format.channels, format.size, threads(), rank_info.local_rank}, weights);
}

}  // namespace core

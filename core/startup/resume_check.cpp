#include "core/startup/resume_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/config/key_list.hpp"
#include "core/config/yaml.hpp"
#include "core/model/check.hpp"

namespace core {
namespace {

constexpr const char* kStartAnew = "or start a new run with another --out and without --resume";

// They decide what the model is, or what a step's number means.
// The first weights may be dropped, since their file may be gone; other ones would never be read.
bool is_fixed(const Difference& change) {
  if (change.key.starts_with("trunk.weights")) return change.after != "unset";
  if (change.key.starts_with("method.teacher.")) return true;
  const Names always = {"seed", "method.name", "trunk.name", "optimizer.name", "train.batch_size"};
  const auto is_fixed_by_its_spec = [&](const ListedKey& each) { return each.key.is_fixed && each.path == change.key; };
  return std::ranges::count(always, change.key) > 0 || std::ranges::any_of(every_key(), is_fixed_by_its_spec);
}

void add_new_options(Node& options, const Instance& instance) {
  const std::vector<Key> keys = instance.manifest().keys();
  size_t place = 0;
  for (const Node& option : instance.written.children) {
    const bool is_default =
        std::ranges::count(keys, option.key, &Key::name) > 0 && !instance.options[option.key].origin.source;
    if (options.find(option.key) == nullptr) {
      if (!is_default) continue;
      options.children.insert(options.children.begin() + static_cast<ptrdiff_t>(place), option);
    }
    ++place;
  }
}

// A policy spells out the wiring of a hook that it requires, even where that is the default.
void spell_wiring_alike(Node& options, const Instance& instance) {
  Problems ignored;
  const Wiring then = make_instance(instance.name, instance.file, options, ignored).wiring;
  const auto meaning = [](const Wiring& each) {
    return std::tie(each.before, each.after, each.bind, each.only_warn, each.rehearse);
  };
  if (meaning(then) != meaning(instance.wiring)) return;
  options.erase("wiring");
  if (const Node* now = instance.written.find("wiring")) options.set("wiring", *now);
}

std::string identity_of(Node config) {
  config.erase("rehearsal");
  for (const auto& [section, key] : {std::pair{"data", "train"},
                                     {"data", "test"},
                                     {"data", "eval_train"},
                                     {"data", "workers"},
                                     {"data", "cache"},
                                     {"data", "retry_s"},
                                     {"train", "threads"},
                                     {"train", "parallel"},
                                     {"train", "device"},
                                     {"train", "graphs"},
                                     {"train", "fused_kernels"},
                                     {"train", "timeout_s"}}) {
    Node rest = config[section];
    rest.erase(key);
    config.set(section, rest);
  }
  return to_yaml(config);
}

std::string described(const Difference& change) {
  return fmt::format("{}: {} -> {}", change.key, change.before, change.after);
}

void check_hook(const Instance& instance, const HookRecord& saved, const std::string& place, Problems& problems,
                Names& notes) {
  const Manifest& manifest = instance.manifest();
  const std::string fix =
      fmt::format("load the hook that wrote it, or give --reset-state {} to drop its state", instance.name);
  if (saved.state_version != 0 && saved.name != manifest.name) {
    problems.push_back({fmt::format("hook '{}' is now {}, and its state in {} was written by {}", instance.name,
                                    manifest.name, place, saved.name),
                        fix});
  } else if (saved.state_version != 0 &&
             (saved.state_version < manifest.oldest_state || saved.state_version > manifest.state_version)) {
    const std::string reads = manifest.state_version == 0 ? "no state"
                                                          : fmt::format("state versions {} to {}",
                                                                        manifest.oldest_state, manifest.state_version);
    problems.push_back({fmt::format("hook '{}' reads {}, and its state in {} has version {}", instance.name, reads,
                                    place, saved.state_version),
                        fix});
  } else if (saved.digest != instance.file.digest) {
    notes.push_back(fmt::format("changed: hook '{}': {} {:.19} -> {} {:.19}", instance.name, saved.version,
                                saved.digest, manifest.version, instance.file.digest));
  }
}

void check_hooks(const Plan& plan, const Checkpoint& checkpoint, const Names& reset_state, Problems& problems,
                 Names& notes) {
  const Names loaded = names_of(plan.hooks, &Instance::name);
  for (const std::string& name : reset_state) {
    if (std::ranges::count(loaded, name) > 0) {
      notes.push_back(fmt::format("hook '{}' starts without its saved state", name));
    } else {
      problems.push_back({fmt::format("--reset-state: {} is not among this run's hooks", in_quotes(name)),
                          "name one of: " + listed(loaded), closest_note(name, loaded)});
    }
  }
  for (const HookRecord& saved : checkpoint.record.hooks) {
    const auto instance = std::ranges::find(plan.hooks, saved.instance, &Instance::name);
    if (instance == plan.hooks.end() || std::ranges::count(reset_state, saved.instance) > 0) continue;
    check_hook(*instance, saved, shown(checkpoint.folder), problems, notes);
  }
}

// Such as a ViT's position embeddings, which follow from data.image_size.
void check_trunk_shapes(const Plan& plan, const Checkpoint& checkpoint, Problems& problems) {
  for (const auto& [name, shape] :
       layout_of(plan.settings.trunk, plan.format.channels, plan.format.size).value_or(Layout{})) {
    const auto saved = checkpoint.content.tensors.find("parameters.trunk." + name);
    if (saved == checkpoint.content.tensors.end() || saved->second.shape == shape) continue;
    return problems.push_back({fmt::format("{} has the shape {}, and in {} it has {}", saved->first, shape,
                                           shown(checkpoint.folder), saved->second.shape),
                               fmt::format("set data.image_size to {}, {}", checkpoint.record.image_size, kStartAnew)});
  }
}

// The stock hooks take the mode `auto` to be min for a loss, and max for an accuracy.
std::string meaning_of(const Node& options, const std::string& key) {
  if (key != "mode" || options[key].text != "auto") return options[key].text;
  return options["monitor"].text.ends_with("loss") ? "min" : "max";
}

// A stock hook's state is its best score, which means nothing for another metric or mode. Of others that is not known.
void note_changed_monitors(const Instances& hooks, const Node& earlier, Names& reset_state, Names& notes) {
  for (const Instance& hook : hooks) {
    for (const OptionSpec& option : hook.manifest().options) {
      const std::string& key = option.key.name;
      const Node& before = earlier[hook.name][key];
      const bool decides_score = option.role == Role::kReads || (hook.file.is_stock && key == "mode");
      if (!decides_score || hook.manifest().state_version == 0 || std::ranges::count(reset_state, hook.name) > 0)
        continue;
      if (before.text.empty() || meaning_of(earlier[hook.name], key) == meaning_of(hook.written, key)) continue;
      if (hook.file.is_stock) reset_state.push_back(hook.name);
      notes.push_back(
          hook.file.is_stock
              ? fmt::format("hook '{}' starts without its saved state, since its {} has changed", hook.name, key)
              : fmt::format("warning: hook '{0}' keeps the state that it made while its {1} was {2}; --reset-state {0} "
                            "drops it",
                            hook.name, key, before.text));
    }
  }
}

}  // namespace

Node read_earlier(const std::string& config, const Instances& hooks) {
  Problems problems;
  Node earlier = parse_yaml(config, std::make_shared<const Source>("the earlier config"), problems);
  Node plugins = earlier["plugins"];
  // A key of a newer release stays, and so shows as a change.
  if (Node written = read_settings(earlier, problems).written; problems.empty()) earlier = std::move(written);
  for (Node& options : plugins.children) {
    const auto instance = std::ranges::find(hooks, options.key, &Instance::name);
    if (instance != hooks.end() && options.is_map()) {
      add_new_options(options, *instance);
      spell_wiring_alike(options, *instance);
    }
  }
  earlier.set("plugins", std::move(plugins));
  return earlier;
}

bool is_same_run(const Node& earlier, const Node& config) { return identity_of(earlier) == identity_of(config); }

Names describe_changes(const Node& earlier, const Node& config) {
  Names lines;
  for (const Difference& change : differences(earlier, config)) lines.push_back(described(change));
  return lines;
}

void check_resumable(const Plan& plan, const Checkpoint& checkpoint, Names& reset_state, Names& notes) {
  const CheckpointRecord& record = checkpoint.record;
  const std::string place = shown(checkpoint.folder);
  if (!record.resumable) {
    throw Refusal(
        Problem{fmt::format("{} is a snapshot from the middle of a step, expected a resumable checkpoint", place),
                "name one under checkpoints/"});
  }
  Problems problems;
  const Node earlier = read_earlier(record.config, plan.hooks);
  for (const Difference& change : differences(earlier, plan.config)) {
    if (is_fixed(change)) {
      problems.push_back(
          {fmt::format("{} is {}, and {} was saved with {}", change.key, change.after, place, change.before),
           fmt::format("set it back, {}", kStartAnew)});
    } else {
      notes.push_back("changed: " + described(change));
    }
  }
  if (!record.failure.empty()) {
    notes.push_back(
        fmt::format("warning: {} was saved after a failure ({}), so hooks may see an event twice or miss one; "
                    "to resume exactly, give --resume an earlier checkpoint",
                    place, record.failure));
  }
  const std::string& data = plan.train->identity();
  if (const bool is_same = plan.train->is_same_as(record.data, record.data_sample); is_same && data != record.data) {
    notes.emplace_back("changed: data.train has the same files, and a few of them have other contents");
  } else if (!is_same) {
    problems.push_back({fmt::format("{}data.train holds {}, and {} was trained on {}",
                                    plan.settings.data["train"].origin.prefix(), data, place, record.data),
                        fmt::format("name the same images, {}", kStartAnew)});
  }
  if (plan.format.channels != record.channels) {
    problems.push_back(
        {fmt::format("data.channels is {}, and {} was saved with {}", plan.format.channels, place, record.channels),
         fmt::format("set it back, {}", kStartAnew)});
  }
  if (problems.empty()) check_trunk_shapes(plan, checkpoint, problems);
  const bool has_nothing_left = record.position.step == plan.schedule.steps && !record.position.epoch_end_is_due;
  if (problems.empty() && has_nothing_left && !is_same_run(earlier, plan.config)) {
    problems.push_back({fmt::format("{} is at this run's last step, {}, so the changes would never take effect", place,
                                    record.position.step),
                        "raise train.epochs or train.max_steps too, or name an earlier checkpoint",
                        describe_changes(earlier, plan.config)});
  }
  if (problems.empty() && record.position.step > plan.schedule.steps) {
    problems.push_back({fmt::format("this run has {}, and {} is past them, at step {}",
                                    counted(plan.schedule.steps, "step"), place, record.position.step),
                        "raise train.epochs or train.max_steps, or name an earlier checkpoint"});
  }
  check_hooks(plan, checkpoint, reset_state, problems, notes);
  note_changed_monitors(plan.hooks, earlier["plugins"], reset_state, notes);
  refuse_if_any(problems);
}

}  // namespace core

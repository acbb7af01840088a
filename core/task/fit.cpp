#include "core/task/fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/yaml.hpp"
#include "core/files/digest.hpp"
#include "core/hooks/tensor_table.hpp"

namespace core {
namespace {

constexpr const char* kStartAnew = "or start a new run with another --out and without --resume";

// They decide the tensors' shapes, or what a step's number means.
// The first weights may be dropped, since their file may be gone; other ones would never be read.
bool is_fixed(const Difference& change) {
  const auto is_among = [&](const Names& patterns) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, change.key); });
  };
  if (is_among({"trunk.weights*"})) return change.after != "unset";
  return !is_among({"trunk.checkpointing", "trunk.drop_path", "trunk.file"}) &&
         is_among({"seed", "trunk.*", "method.name", "method.*_size", "method.batch_norm", "method.prototypes",
                   "method.decoder_*", "optimizer.name", "train.batch_size"});
}

Node parse_earlier(const std::string& config) {
  Problems ignored;
  return parse_yaml(config, std::make_shared<const Source>("the earlier config"), ignored);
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

}  // namespace

std::string identity_of(const Node& config) {
  Node kept = config;
  kept.erase("rehearsal");
  for (const auto& [section, key] : {std::pair{"data", "train"},
                                     {"data", "test"},
                                     {"data", "workers"},
                                     {"train", "threads"},
                                     {"train", "parallel"},
                                     {"train", "device"},
                                     {"train", "timeout_s"}}) {
    Node rest = kept[section];
    rest.erase(key);
    kept.set(section, rest);
  }
  return digest_of({to_yaml(kept)});
}

bool is_same_run(const std::string& earlier_config, const Node& config) {
  return identity_of(parse_earlier(earlier_config)) == identity_of(config);
}

Names describe_changes(const std::string& earlier_config, const Node& config) {
  Names lines;
  for (const Difference& change : differences(parse_earlier(earlier_config), config))
    lines.push_back(described(change));
  return lines;
}

void check_fit(const Plan& plan, const Checkpoint& checkpoint, const Names& reset_state, Names& notes) {
  const CheckpointRecord& record = checkpoint.record;
  const std::string place = shown(checkpoint.folder);
  if (!record.resumable) {
    throw Refusal(
        Problem{fmt::format("{} is a snapshot from the middle of a step, expected a resumable checkpoint", place),
                "name one under checkpoints/"});
  }
  Problems problems;
  for (const Difference& change : differences(parse_earlier(record.config), plan.config)) {
    if (is_fixed(change)) {
      problems.push_back(
          {fmt::format("{} is {}, and {} was saved with {}", change.key, change.after, place, change.before),
           fmt::format("set it back, {}", kStartAnew)});
    } else {
      notes.push_back("changed: " + described(change));
    }
  }
  if (const std::string data = plan.train->identity(); data != record.data) {
    problems.push_back({fmt::format("{}data.train holds {}, and {} was trained on {}",
                                    plan.settings.data["train"].origin.prefix(), data, place, record.data),
                        fmt::format("name the same images, {}", kStartAnew)});
  }
  if (plan.format.channels != record.channels) {
    problems.push_back(
        {fmt::format("data.channels is {}, and {} was saved with {}", plan.format.channels, place, record.channels),
         fmt::format("set it back, {}", kStartAnew)});
  }
  const bool has_nothing_left = record.position.step == plan.schedule.steps && !record.position.epoch_end_is_due;
  if (problems.empty() && has_nothing_left && !is_same_run(record.config, plan.config)) {
    problems.push_back({fmt::format("{} is at this run's last step, {}, so the changes would never take effect", place,
                                    record.position.step),
                        "raise train.epochs or train.max_steps too, or name an earlier checkpoint",
                        describe_changes(record.config, plan.config)});
  }
  if (problems.empty() && record.position.step > plan.schedule.steps) {
    problems.push_back({fmt::format("this run has {}, and {} is past them, at step {}",
                                    counted(plan.schedule.steps, "step"), place, record.position.step),
                        "raise train.epochs or train.max_steps, or name an earlier checkpoint"});
  }
  check_hooks(plan, checkpoint, reset_state, problems, notes);
  refuse_if_any(problems);
}

}  // namespace core

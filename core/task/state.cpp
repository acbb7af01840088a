#include "core/task/state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace core {
namespace {

std::vector<size_t> model_ids(const TensorTable& table) {
  return table.starting_with({"parameters.", "buffers.", "optimizer."});
}

std::vector<size_t> copy_ids(const TensorTable& table) { return table.starting_with({"copies.", "remembered."}); }

SafeTensors gather(const TensorTable& table, const std::vector<size_t>& ids) {
  SafeTensors content;
  for (const size_t id : ids) content.tensors[table.name(id)] = table.state(id);
  return content;
}

std::string first_non_finite(const SafeTensors& content) {
  for (const auto& [name, tensor] : content.tensors) {
    if (!is_finite(tensor)) return name;
  }
  return "";
}

CheckpointRecord make_record(const Session& session, bool resumable) {
  CheckpointRecord record{resumable,
                          session.stage.run_id,
                          session.plan.config_text,
                          session.stage.data,
                          session.plan.format.channels,
                          session.plan.format.size,
                          {},
                          {},
                          session.position,
                          {},
                          session.runtime.board.metrics,
                          {}};
  for (const Instance& instance : session.cast.instances) {
    const Manifest& manifest = instance.manifest();
    record.hooks.push_back(
        {instance.name, manifest.name, manifest.version, instance.file.digest, manifest.state_version});
  }
  for (const auto& [name, knob] : session.runtime.board.knobs) record.factors[name] = knob.factors;
  return record;
}

// `name` is INSTANCE.MORE, perhaps after the prefixes of a copy.
bool is_reset(std::string_view name, const Names& reset) {
  for (const std::string_view prefix : {"remembered.", "copies."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return std::ranges::count(reset, name.substr(0, name.find('.'))) > 0;
}

void restore_tensors(TensorTable& table, const Checkpoint& checkpoint, const Names& reset) {
  const std::map<std::string, TensorView>& saved = checkpoint.content.tensors;
  const auto find_alike = [&](size_t id) -> const TensorView* {
    const auto found = saved.find(table.name(id));
    return found != saved.end() && alike(found->second, table.state(id)) ? &found->second : nullptr;
  };
  for (const size_t id : model_ids(table)) {
    if (const TensorView* tensor = find_alike(id)) {
      copy(table.state(id), *tensor);
      continue;
    }
    const std::string& name = table.name(id);
    throw Refusal(Problem{
        fmt::format("{} has the shape {}, and in {} it {}", name, table.state(id).shape, shown(checkpoint.folder),
                    saved.contains(name) ? fmt::format("has {}", saved.at(name).shape) : "is missing"),
        "use the config that the checkpoint was saved with"});
  }
  for (const size_t id : copy_ids(table)) {
    const TensorView* tensor = is_reset(table.name(id), reset) ? nullptr : find_alike(id);
    if (tensor != nullptr) {
      copy(table.state(id), *tensor);
    } else {
      table.refresh(id);
    }
  }
}

void restore_board(Board& board, const CheckpointRecord& record, const Names& reset) {
  for (const Metric& saved : record.metrics) {
    if (Metric* metric = board.find(saved.name)) *metric = saved;
  }
  for (const auto& [knob, factors] : record.factors) {
    for (const auto& [owner, factor] : factors) {
      if (!board.knobs.contains(knob) || is_reset(owner, reset)) continue;
      std::map<std::string, double>& now = board.knobs.at(knob).factors;
      if (now.contains(owner)) now.at(owner) = factor;
    }
  }
}

void restore_hooks(Dispatcher& dispatcher, const Checkpoint& checkpoint, const Names& reset) {
  Problems problems;
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const std::string& name = hook.instance->name;
    const auto saved = std::ranges::find(checkpoint.record.hooks, name, &HookRecord::instance);
    if (saved == checkpoint.record.hooks.end() || !checkpoint.content.blobs.contains(name) || is_reset(name, reset))
      continue;
    try {
      dispatcher.load_state(hook, saved->state_version, checkpoint.content.blobs.at(name));
    } catch (const HookFailure& failure) {
      problems.push_back(
          {failure.what(), fmt::format("load the hook that wrote {}, or give --reset-state {} to drop its state",
                                       shown(checkpoint.folder), name)});
    }
  }
  refuse_if_any(problems);
}

}  // namespace

void begin_checkpoint(Session& session, const Names& labels) {
  const TensorTable& table = session.runtime.tensors;
  SafeTensors content = gather(table, model_ids(table));
  content.tensors.merge(gather(table, copy_ids(table)).tensors);
  if (const std::string bad = first_non_finite(content); !bad.empty()) {
    return tell(fmt::format("warning: step {} is not saved, because {} is not finite", session.position.step, bad));
  }
  std::deque<std::string> states;
  for (Dispatcher::Hook& hook : session.runtime.dispatcher().hooks()) {
    if (hook.instance->manifest().state_version == 0) continue;
    content.blobs[hook.instance->name] = states.emplace_back(session.runtime.dispatcher().save_state(hook));
  }
  CheckpointRecord record = make_record(session, true);
  record.labels = session.shelf.labels();
  for (const std::string& label : labels) record.labels[label] = session.position.step;
  for (const auto& [owner, selection] : session.runtime.selections()) {
    if (session.frozen.contains(&selection)) record.frozen.push_back(owner);
  }
  session.shelf.begin_writing(session.position.step, encode_checkpoint(record, content), labels);
}

fs::path write_snapshot(Session& session, const std::string& label) {
  std::string name = fmt::format("step-{}{}", session.run.step, label.empty() ? "" : "-");
  for (const char letter : label.substr(0, 64)) name += is_name({&letter, 1}, "-") ? letter : '_';
  fs::path folder = session.stage.out / "diagnostics" / name;
  for (int number = 2; fs::exists(folder); ++number) folder.replace_filename(fmt::format("{}-{}", name, number));
  const TensorTable& table = session.runtime.tensors;
  write_checkpoint(folder, encode_checkpoint(make_record(session, false), gather(table, model_ids(table))));
  session.last_snapshot = folder;
  return folder;
}

void restore(Session& session, const Checkpoint& checkpoint, const Names& reset) {
  Board& board = session.runtime.board;
  restore_tensors(session.runtime.tensors, checkpoint, reset);
  restore_board(board, checkpoint.record, reset);
  for (const auto& [owner, selection] : session.runtime.selections()) {
    if (std::ranges::count(checkpoint.record.frozen, owner) > 0 && !is_reset(owner, reset))
      session.frozen.insert(&selection);
  }
  session.position = checkpoint.record.position;
  session.move_to(session.position.step);
  session.run.updates = session.position.updates;
  session.run.rewinding = !session.position.rewind.empty();
  session.run.loss = board.find("loss")->value;
  session.run.lr = board.find("lr")->value;
  session.run.images_per_s = board.find("images_per_s")->value;
  restore_hooks(session.runtime.dispatcher(), checkpoint, reset);
}

bool remember(Session& session) {
  TensorTable& table = session.runtime.tensors;
  for (const size_t id : table.starting_with({"parameters.", "buffers.", "optimizer.", "copies."})) {
    if (!is_finite(table.state(id))) return false;
  }
  for (const size_t id : session.remembered_ids) table.refresh(id);
  return true;
}

void rewind(Session& session) {
  for (const size_t id : session.remembered_ids) session.runtime.tensors.write_back(id);
}

}  // namespace core

#include "core/task/state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/task/votes.hpp"

namespace core {
namespace {

std::vector<size_t> model_ids(const TensorTable& table) {
  return table.starting_with({"parameters.", "buffers.", "optimizer."});
}

std::vector<size_t> copy_ids(const TensorTable& table) { return table.starting_with({"copies.", "remembered."}); }

std::vector<size_t> saved_ids(const TensorTable& table) {
  std::vector<size_t> ids = model_ids(table);
  std::ranges::copy(copy_ids(table), std::back_inserter(ids));
  return ids;
}

std::vector<size_t> remembered_sources(const TensorTable& table) {
  return table.starting_with({"parameters.", "buffers.", "optimizer.", "copies."});
}

bool is_sharded(const TensorTable& table) {
  return std::ranges::any_of(model_ids(table), [&](size_t id) { return table.spread(id).kind == Spread::kShard; });
}

// Tensors to be written, whose values are fetched one at a time.
struct Listing {
  SafeTensors content;
  Fetch fetch;
};

// Either whole, which takes all ranks, or as this rank holds them.
Listing list(Session& session, const std::vector<size_t>& ids, bool whole) {
  const TensorTable& table = session.runtime.tensors;
  SafeTensors content;
  std::map<std::string, size_t> by_name;
  session.runtime.lender.carry_back();
  for (const size_t id : ids) {
    std::optional<TensorView> tensor = table.view(id);
    if (tensor && whole && table.spread(id).kind == Spread::kShard) tensor->shape = table.spread(id).whole;
    if (!tensor || tensor->count() == 0) continue;
    content.tensors[table.name(id)] = *tensor;
    by_name[table.name(id)] = id;
  }
  return {content, [&session, &table, by_name, whole](const std::string& name) {
            const size_t id = by_name.at(name);
            return whole ? session.runtime.whole.gather(id, 0, at_step(session, "the checkpoint"))
                         : table.memory.on_host(table.state(id));
          }};
}

std::string state_key(const Instance& instance, int rank) {
  const bool is_own = rank > 0 && instance.manifest().ranks() == Ranks::kEach;
  return is_own ? fmt::format("{}@{}", instance.name, rank) : instance.name;
}

std::map<std::string, std::string> hook_states(Session& session) {
  std::map<std::string, std::string> states;
  for (Dispatcher::Hook& hook : session.runtime.dispatcher().hooks()) {
    const Instance& instance = *hook.instance;
    if (instance.manifest().state_version == 0) continue;
    Names all = {session.runtime.dispatcher().save_state(hook)};
    if (instance.manifest().ranks() == Ranks::kEach)
      all = session.team.exchange(at_step(session, "the hooks' states"), all[0]);
    for (size_t rank = 0; rank < all.size(); ++rank) states[state_key(instance, static_cast<int>(rank))] = all[rank];
  }
  return states;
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
  const auto load = [&](size_t id) {
    const auto found = saved.find(table.name(id));
    if (found == saved.end() || found->second.element != table.state(id).element ||
        found->second.shape != table.whole_shape(id))
      return false;
    table.memory.copy(table.state(id), own_part(found->second, table.state(id), table.spread(id)));
    return true;
  };
  for (const size_t id : model_ids(table)) {
    if (load(id)) continue;
    const std::string& name = table.name(id);
    throw Refusal(Problem{
        fmt::format("{} has the shape {}, and in {} it {}", name, table.whole_shape(id), shown(checkpoint.folder),
                    saved.contains(name) ? fmt::format("has {}", saved.at(name).shape) : "is missing"),
        "use the config that the checkpoint was saved with"});
  }
  for (const size_t id : copy_ids(table)) {
    if (is_reset(table.name(id), reset) || !load(id)) table.refresh(id);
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

void restore_hooks(Dispatcher& dispatcher, const Team& team, const Checkpoint& checkpoint, const Names& reset) {
  Problems problems;
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const std::string& name = hook.instance->name;
    const auto saved = std::ranges::find(checkpoint.record.hooks, name, &HookRecord::instance);
    if (saved == checkpoint.record.hooks.end() || !checkpoint.content.blobs.contains(name) || is_reset(name, reset))
      continue;
    int ranks = 1;
    while (checkpoint.content.blobs.contains(fmt::format("{}@{}", name, ranks))) ++ranks;
    if (hook.instance->manifest().ranks() == Ranks::kEach && ranks != team.size) {
      problems.push_back({fmt::format("hook '{}' keeps a state on each of {}, and {} has those of {}", name,
                                      counted(team.size, "rank"), shown(checkpoint.folder), ranks),
                          fmt::format("use as many ranks, or give --reset-state {} to drop its state", name)});
      continue;
    }
    try {
      dispatcher.load_state(hook, saved->state_version, saved_state(checkpoint, *hook.instance, team.rank));
    } catch (const HookFailure& failure) {
      problems.push_back(
          {failure.what(), fmt::format("load the hook that wrote {}, or give --reset-state {} to drop its state",
                                       shown(checkpoint.folder), name)});
    }
  }
  refuse_if_any(problems);
}

}  // namespace

std::optional<fs::path> begin_checkpoint(Session& session, const Names& labels) {
  const TensorTable& table = session.runtime.tensors;
  const std::vector<size_t> ids = saved_ids(table);
  const std::string bad = session.runtime.whole.first_non_finite(ids, at_step(session, "the checkpoint"));
  session.runtime.lender.end_event();
  if (!bad.empty()) {
    session.say(fmt::format("warning: step {} is not saved, because {} is not finite", session.position.step, bad));
    return std::nullopt;
  }
  Listing listing = list(session, ids, true);
  const std::map<std::string, std::string> states = hook_states(session);
  listing.content.blobs.insert(states.begin(), states.end());
  CheckpointRecord record = make_record(session, true);
  record.labels = session.shelf.labels();
  for (const std::string& label : labels) record.labels[label] = session.position.step;
  for (const auto& [owner, selection] : session.runtime.selections()) {
    if (session.frozen.contains(&selection)) record.frozen.push_back(owner);
  }
  const CheckpointFiles files = encode_checkpoint(record, listing.content, listing.fetch);
  const bool is_gathered = is_sharded(table);
  if (session.stage.keeps_files) {
    session.shelf.write(session.position.step, files, labels, !is_gathered);
  } else if (is_gathered) {
    for (const auto& [name, writer] : files) writer([](std::string_view) {});
  }
  return session.shelf.path_for(session.position.step);
}

int64_t checkpoint_bytes(const Session& session) {
  const TensorTable& table = session.runtime.tensors;
  size_t bytes = 0;
  for (const size_t id : saved_ids(table)) {
    TensorView whole = table.state(id);
    whole.shape = table.whole_shape(id);
    bytes += whole.bytes();
  }
  return static_cast<int64_t>(bytes);
}

void write_tensors(Session& session, const std::vector<size_t>& ids, const fs::path& file) {
  const Listing listing = list(session, ids, false);
  make_folder(file.parent_path());
  stream_to_file(file, [&](const Sink& sink) { stream_safetensors(listing.content, listing.fetch, sink); });
}

std::string_view saved_state(const Checkpoint& checkpoint, const Instance& instance, int rank) {
  return checkpoint.content.blobs.at(state_key(instance, rank));
}

fs::path write_snapshot(Session& session, const std::string& label) {
  std::string name = fmt::format("step-{}{}", session.run.step, label.empty() ? "" : "-");
  for (const char letter : label.substr(0, 64)) name += is_name({&letter, 1}, "-") ? letter : '_';
  const TensorTable& table = session.runtime.tensors;
  if (!session.team.is_first() || is_sharded(table)) name += fmt::format("-rank{}", session.team.rank);
  fs::path folder = session.stage.out / "diagnostics" / name;
  for (int number = 2; fs::exists(folder); ++number) folder.replace_filename(fmt::format("{}-{}", name, number));
  const Listing listing = list(session, model_ids(table), false);
  write_checkpoint(folder, encode_checkpoint(make_record(session, false), listing.content, listing.fetch));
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
  restore_hooks(session.runtime.dispatcher(), session.team, checkpoint, reset);
}

void make_room_to_remember(Session& session) {
  const auto rewinds = [](const Instance& each) {
    return each.manifest().needs("host.rewind") || each.manifest().needs("host.remember");
  };
  if (std::ranges::none_of(session.cast.instances, rewinds)) return;
  TensorTable& table = session.runtime.tensors;
  for (const size_t id : remembered_sources(table))
    session.remembered_ids.push_back(table.add_copy("remembered." + table.name(id), id));
}

bool remember(Session& session) {
  TensorTable& table = session.runtime.tensors;
  session.runtime.lender.carry_back();
  if (!session.runtime.whole.first_non_finite(remembered_sources(table), session.runtime.call_of("host.remember"))
           .empty())
    return false;
  for (const size_t id : session.remembered_ids) table.refresh(id);
  return true;
}

void rewind(Session& session) {
  for (const size_t id : session.remembered_ids) session.runtime.tensors.write_back(id);
}

}  // namespace core

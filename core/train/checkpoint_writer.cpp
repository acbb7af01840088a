#include "core/train/checkpoint_writer.hpp"

#include <fmt/format.h>

#include "core/train/state_dict.hpp"

namespace core {

CheckpointRecord CheckpointWriter::make_record(bool resumable) const {
  CheckpointRecord record;
  record.resumable = resumable;
  record.run_id = use_.setup.run_id;
  record.config = use_.plan.config_text;
  if (!use_.setup.is_rehearsal) {
    record.data = use_.plan.train->identity();
    record.data_sample = use_.plan.train->sample();
  }
  record.channels = use_.plan.format.channels;
  record.image_size = use_.plan.format.size;
  record.position = use_.state.position;
  record.metrics = use_.runtime.scalars.metrics;
  for (const Dispatcher::Hook& hook : use_.runtime.dispatcher().hooks()) {
    const Instance& instance = *hook.instance;
    const Manifest& manifest = instance.manifest();
    record.hooks.push_back(
        {instance.name, manifest.name, manifest.version, instance.file.digest, manifest.state_version});
  }
  for (const auto& [name, knob] : use_.runtime.scalars.knobs) record.factors[name] = knob.factors;
  return record;
}

bool CheckpointWriter::spares_model() const {
  constexpr int64_t kMostRehearsedBytes = 32 << 20;
  return use_.setup.spares_large_model && !is_sharded(use_.runtime.tensors) &&
         checkpoint_bytes(use_.runtime.tensors) > kMostRehearsedBytes;
}

std::optional<fs::path> CheckpointWriter::begin_checkpoint(const Names& labels, const std::string& failure) {
  Runtime& runtime = use_.runtime;
  const int64_t step = use_.state.position.step;
  const std::vector<size_t> ids = saved_ids(runtime.tensors);
  const std::string what = at_step(use_.world, "the checkpoint", step);
  const std::string bad = runtime.full_tensors.first_non_finite(ids, what);
  runtime.exporter.end_event();
  if (!bad.empty()) {
    use_.log.say(fmt::format("warning: step {} is not saved, because {} is not finite", step, bad));
    return std::nullopt;
  }
  StateDict saved = full_state_dict(runtime, ids, what);
  const auto states = hook_states(runtime.dispatcher(), use_.world, at_step(use_.world, "the hooks' states", step));
  saved.content.blobs.insert(states.begin(), states.end());
  CheckpointRecord record = make_record(true);
  record.failure = failure;
  record.held = use_.holds.held();
  record.labels = use_.store.labels();
  for (const std::string& label : labels) record.labels[label] = step;
  for (const auto& [owner, selection] : runtime.selections()) {
    if (use_.groups.is_frozen(selection)) record.frozen.push_back(owner);
  }
  const bool is_gathered = is_sharded(runtime.tensors);
  if (spares_model()) {
    if (use_.setup.tries_copy && use_.setup.keeps_files && !std::exchange(has_tried_copy_, true))
      copy_of(encode_checkpoint(record, saved.content, saved.fetch));
    saved.content.tensors.clear();
  }
  const CheckpointFiles files = encode_checkpoint(record, saved.content, saved.fetch);
  if (use_.setup.keeps_files) {
    use_.store.write(step, files, labels, !is_gathered);
  } else if (is_gathered) {
    for (const auto& [name, writer] : files) writer([](std::string_view) {});
  }
  return use_.store.path_for(step);
}

const fs::path& CheckpointWriter::write_snapshot(const std::string& label) {
  std::string name = fmt::format("step-{}{}", use_.state.run.step, label.empty() ? "" : "-");
  for (const char letter : label.substr(0, 64)) name += is_name({&letter, 1}, "-") ? letter : '_';
  const TensorTable& table = use_.runtime.tensors;
  if (!use_.world.is_first() || is_sharded(table)) name += fmt::format("-rank{}", use_.world.rank);
  fs::path folder = use_.setup.out / "diagnostics" / name;
  for (int number = 2; fs::exists(folder); ++number) folder.replace_filename(fmt::format("{}-{}", name, number));
  const StateDict saved = local_state_dict(use_.runtime, spares_model() ? std::vector<size_t>() : model_ids(table));
  write_checkpoint(folder, encode_checkpoint(make_record(false), saved.content, saved.fetch));
  return last_snapshot_ = folder;
}

void CheckpointWriter::write_tensors(const std::vector<size_t>& ids, const fs::path& file) {
  fs::path path = (use_.setup.out / file).lexically_normal();
  if (path.string().starts_with((use_.store.folder() / "").string()))
    throw std::runtime_error("nothing can be added to a resumable checkpoint; keep such tensors as state or copies");
  if (!use_.world.is_first() && path.parent_path() != last_snapshot_)
    path.replace_filename(fmt::format("{}-rank{}{}", path.stem().string(), use_.world.rank, path.extension().string()));
  const StateDict saved = local_state_dict(use_.runtime, ids);
  make_folder(path.parent_path());
  stream_to_file(path, [&](const Sink& sink) { stream_safetensors(saved.content, saved.fetch, sink); });
}

}  // namespace core

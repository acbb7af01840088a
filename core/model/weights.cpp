#include "core/model/weights.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/http/hub.hpp"
#include "core/model/run_weights.hpp"
#include "core/model/weight_names.hpp"
#include "core/store/torch_file.hpp"

namespace core {
namespace {

StoredTensors tensors_of_torch_file(std::string_view bytes, const std::string& subject, Weights& weights) {
  const std::string fix = "in a Python that you trust with it, save its state_dict alone";
  TorchFile file;
  try {
    file = read_torch_file(bytes);
  } catch (const CallsCode& call) {
    throw Refusal(
        Problem{fmt::format("{} is a pickle that would call {}, expected only tensors and plain data; nothing was run",
                            subject, in_quotes(call.what())),
                "if you do not trust its source, delete it; else, " + fix});
  }
  if (file.tensors.empty() && !file.instance_of.empty()) {
    throw Refusal(
        Problem{fmt::format("{} holds a whole {}, expected a state_dict", subject, in_quotes(file.instance_of)), fix});
  }
  weights.memory.push_back(file.memory);
  // Lightning's wrapper is no part of the names that its users know.
  constexpr std::string_view kWrapper = "state_dict.";
  StoredTensors wrapped;
  for (const auto& [name, tensor] : file.tensors) {
    if (name.starts_with(kWrapper)) wrapped[name.substr(kWrapper.size())] = tensor;
  }
  return wrapped.empty() ? std::move(file.tensors) : wrapped;
}

void add_weight_file(const fs::path& path, const std::string& key, Weights& weights) {
  std::shared_ptr<const MappedFile> file;
  try {
    file = std::make_shared<MappedFile>(path);
  } catch (const FileError& error) {
    throw Refusal(
        Problem{fmt::format("{}: {}", key, error.what()),
                "name a .safetensors file, a file of torch.save, a model's or a run's folder, or hf:ORG/NAME"});
  }
  weights.memory.push_back(file);
  weights.files.push_back(path);
  const std::string subject = fmt::format("{}: {}", key, shown(path));
  const bool is_of_torch = is_torch_file(file->bytes());
  if (file->bytes().starts_with("version https://git-lfs"))
    throw Refusal(Problem{subject + " is a pointer of Git LFS, expected the weights themselves", "run git lfs pull"});
  try {
    weights.tensors.merge(is_of_torch ? tensors_of_torch_file(file->bytes(), subject, weights)
                                      : list_safetensors(file->bytes()));
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    throw Refusal(Problem{fmt::format("{} is not a whole {}: {}", subject,
                                      is_of_torch ? "file of torch.save" : "safetensors file", error.what()),
                          "copy or download it again"});
  }
}

Weights open_weights(const WeightsRequest& request) {
  const std::string key = fmt::format("{}{}.weights", request.origin.prefix(), request.section);
  Weights weights;
  fs::path path = request.path;
  if (is_hub_name(request.path)) {
    const HubSnapshot snapshot = fetch_from_hub(request.path, key);
    path = snapshot.folder;
    weights.pinned = snapshot.pinned;
  }
  weights.subject = fmt::format("{}: {}", key, weights.pinned.empty() ? shown(path) : request.path);
  std::error_code absent;
  if (!fs::is_directory(path, absent) && !step_in_name(target_of_label(path))) {
    add_weight_file(path, key, weights);
    if (path.stem() == "model" || path.stem() == "pytorch_model") weights.folder = path.parent_path();
  } else if (const std::vector<fs::path> files = weight_files_in(path);
             !files.empty() && (fs::exists(path / kModelConfig, absent) || !weights.pinned.empty())) {
    for (const fs::path& file : files) add_weight_file(file, key, weights);
    weights.folder = path;
  } else {
    weights = weights_of(find_checkpoint(path), "");
    weights.subject = fmt::format("{}: {}", key, weights.subject);
  }
  if (!fs::exists(weights.folder / kModelConfig, absent)) weights.folder.clear();
  weights.section = request.section;
  return weights;
}

void strip_prefix(Weights& weights, std::string prefix) {
  if (!prefix.empty() && !prefix.ends_with('.')) prefix += '.';
  StoredTensors kept;
  Names starts;
  for (const auto& [name, tensor] : weights.tensors) {
    if (name.starts_with(prefix)) kept[name.substr(prefix.size())] = tensor;
    const std::string start = name.substr(0, name.find('.') + 1);
    if (!start.empty() && (starts.empty() || starts.back() != start)) starts.push_back(start);
  }
  if (kept.empty()) {
    throw Refusal(Problem{fmt::format("{} has no tensor whose name starts with {}.weights_prefix, {}", weights.subject,
                                      weights.section, in_quotes(prefix)),
                          "correct or remove the prefix; the names start with: " + listed(starts),
                          closest_note(prefix, starts)});
  }
  weights.tensors = std::move(kept);
  weights.prefix = std::move(prefix);
}

// DINO's authors publish the teacher. The other methods with two networks keep the one that is trained.
std::string prefix_of_trunk(const Weights& weights) {
  const Names all = trunk_prefixes(weights.tensors);
  const auto mentions = [](const std::string& prefix, const Names& words) {
    return std::ranges::any_of(words, [&](const std::string& word) { return prefix.find(word) != std::string::npos; });
  };
  Names chosen = all;
  if (std::ranges::any_of(all, [&](const std::string& each) { return mentions(each, {"teacher"}); }))
    std::erase_if(chosen, [&](const std::string& each) { return !mentions(each, {"teacher"}); });
  if (chosen.size() > 1)
    std::erase_if(chosen,
                  [&](const std::string& each) { return mentions(each, {"momentum", "encoder_k", "ema", "target"}); });
  if (all.empty() || chosen.size() == 1) return all.empty() ? "" : chosen.front();
  throw Refusal(
      Problem{fmt::format("{} holds {} trunks, expected one: {}", weights.subject, all.size(), listed(all)),
              fmt::format("set {}.weights_prefix to {}, or to another of them", weights.section, all.back())});
}

}  // namespace

Weights read_weights(const WeightsRequest& request) {
  Weights weights = open_weights(request);
  const std::string prefix = request.prefix ? *request.prefix : request.renames ? prefix_of_trunk(weights) : "";
  if (!prefix.empty()) strip_prefix(weights, prefix);
  if (request.renames) weights.is_renamed = take_own_names(weights.tensors);
  return weights;
}

Weights read_weights(const Component& trunk) {
  const Options& options = trunk.options;
  return read_weights({trunk.section, options["weights"].origin, options.text("weights"),
                       options.has("weights_prefix") ? std::optional(options.text("weights_prefix")) : std::nullopt,
                       find_spec(trunks(), trunk.name)->layout != nullptr});
}

}  // namespace core

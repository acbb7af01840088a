#include "core/model/weights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/store/export.hpp"

namespace core {
namespace {

constexpr size_t kMostShown = 400;  // names of one kind: all of a ResNet-50's

bool is_counter(const std::string& name) { return name.ends_with("num_batches_tracked"); }
bool is_classifier(const std::string& name) { return name.starts_with("fc.") || name.starts_with("head."); }

Weights read_safetensors(const fs::path& path, const std::string& key) {
  Weights weights{fmt::format("{}: {}", key, shown(path)), {}, {}};
  try {
    weights.files.push_back(std::make_shared<MappedFile>(path));
  } catch (const FileError& error) {
    throw Refusal(Problem{fmt::format("{}: {}", key, error.what()), "name a .safetensors file, or a run's folder"});
  }
  const std::string_view bytes = weights.files.front()->bytes();
  try {
    weights.tensors = list_safetensors(bytes);
  } catch (const std::exception& error) {
    if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x80\2")) {
      throw Refusal(Problem{weights.subject + " is a file of torch.save, expected safetensors",
                            "convert its state_dict in Python: safetensors.torch.save_file(torch.load(OLD), NEW)"});
    }
    throw Refusal(Problem{fmt::format("{} is not a whole safetensors file: {}", weights.subject, error.what()),
                          "copy or download it again"});
  }
  return weights;
}

// What stands before most of the trunk's names, unless that is nothing.
std::optional<std::string> likely_prefix(const Names& found, const Layout& layout) {
  std::map<std::string, int64_t> counts;
  for (const std::string& name : found) {
    for (size_t start = 0; start < name.size(); start = std::min(name.find('.', start), name.size()) + 1) {
      if (layout.contains(name.substr(start))) ++counts[name.substr(0, start)];
    }
  }
  const auto best = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
  if (best == counts.end() || best->first.empty() || 2 * best->second <= std::ssize(layout)) return std::nullopt;
  return best->first;
}

void strip_prefix(Weights& weights, const Setting& setting) {
  std::string prefix = std::get<std::string>(setting.items.front());
  if (!prefix.empty() && !prefix.ends_with('.')) prefix += '.';
  std::map<std::string, StoredTensor> kept;
  Names starts;
  for (const auto& [name, tensor] : weights.tensors) {
    if (name.starts_with(prefix)) kept[name.substr(prefix.size())] = tensor;
    const std::string start = name.substr(0, name.find('.') + 1);
    if (!start.empty() && (starts.empty() || starts.back() != start)) starts.push_back(start);
  }
  if (kept.empty()) {
    throw Refusal(Problem{fmt::format("{} has no tensor whose name starts with trunk.weights_prefix, {}",
                                      weights.subject, in_quotes(prefix)),
                          "correct or remove the prefix; the names start with: " + listed(starts),
                          closest_note(prefix, starts)});
  }
  weights.tensors = std::move(kept);
}

bool can_resize(const std::string& name, const Shape& found, const Shape& expected) {
  if (name != "pos_embed" || found.size() != 3 || expected.size() != 3) return false;
  const auto is_square = [](int64_t tokens) {
    const auto side = std::llround(std::sqrt(std::max<int64_t>(tokens - 1, 1)));
    return 1 + (side * side) == tokens;
  };
  return found[0] == 1 && is_square(found[1]) && is_square(expected[1]) && found[2] == expected[2];
}

// The first layer tells which keys the file was made with.
std::string fix_for_first_layer(const Weights& weights, const Layout& layout) {
  for (const std::string name : {"layer1.conv.weight", "conv1.weight", "patch_embed.proj.weight"}) {
    if (!weights.tensors.contains(name) || !layout.contains(name)) continue;
    const Shape& found = weights.tensors.at(name).shape;
    const Shape& expected = layout.at(name);
    if (found.size() != 4 || expected.size() != 4) continue;
    if (found[1] != expected[1]) return fmt::format("set data.channels to {}", found[1]);
    if (found[2] == expected[2]) continue;
    if (name == "conv1.weight") return fmt::format("set trunk.small_stem to {}", found[2] == 3);
    return fmt::format("set trunk.patch_size to {}", found[2]);
  }
  return "choose the trunk that these weights were made for, or other weights";
}

}  // namespace

Weights weights_of(const Checkpoint& checkpoint, const std::string& from) {
  Weights weights{"checkpoint " + shown(checkpoint.folder), {}, checkpoint.files, checkpoint.record.config};
  for (const auto& [name, tensor] : trunk_of(checkpoint, from).tensors) {
    weights.tensors[name] = {tensor.element == Element::kInt64 ? "I64" : "F32",
                             tensor.shape,
                             {static_cast<const char*>(tensor.data), tensor.bytes()}};
  }
  return weights;
}

Weights read_weights(const Options& trunk) {
  const fs::path path = trunk.text("weights");
  const std::string key = trunk["weights"].origin.prefix() + "trunk.weights";
  std::error_code absent;
  Weights weights;
  if (fs::is_directory(path, absent) || step_in_name(target_of_label(path))) {
    weights = weights_of(find_checkpoint(path), "");
    weights.subject = fmt::format("{}: {}", key, weights.subject);
  } else {
    weights = read_safetensors(path, key);
  }
  if (trunk.has("weights_prefix")) strip_prefix(weights, trunk["weights_prefix"]);
  return weights;
}

void check_weights(const Weights& weights, const Layout& layout) {
  const Names floats = {"F32", "F16", "BF16", "F64"};
  Names missing;
  Names unexpected;
  Names unlike;
  for (const auto& [name, shape] : layout) {
    if (!weights.tensors.contains(name) && !is_counter(name)) missing.push_back(name);
  }
  for (const auto& [name, tensor] : weights.tensors) {
    const auto expected = layout.find(name);
    if (expected == layout.end()) {
      if (!is_classifier(name) && !tensor.bytes.empty()) unexpected.push_back(name);
    } else if (tensor.shape != expected->second && !can_resize(name, tensor.shape, expected->second)) {
      unlike.push_back(fmt::format("wrong shape: {} is {}, expected {}", name, tensor.shape, expected->second));
    } else if (std::ranges::count(floats, tensor.type) == 0 && tensor.type != "I64") {
      unlike.push_back(fmt::format("wrong type: {} is {}, expected one of {}", name, tensor.type, listed(floats)));
    }
  }
  if (missing.empty() && unexpected.empty() && unlike.empty()) return;

  Problem problem{
      fmt::format("{} does not fit the trunk: {} missing, {} unexpected, {} of another shape or type", weights.subject,
                  counted(std::ssize(missing), "tensor"), unexpected.size(), unlike.size()),
      fix_for_first_layer(weights, layout)};
  const std::optional<std::string> prefix = likely_prefix(keys_of(weights.tensors), layout);
  if (prefix)
    problem.fix = fmt::format("the trunk's names follow {0}, so add {0} to trunk.weights_prefix", in_quotes(*prefix));
  // With a prefix every name is wrong in the same way, and a few of them show it.
  const size_t most = prefix ? 4 : kMostShown;
  if (!missing.empty()) problem.notes.push_back("missing: " + listed(missing, most));
  if (!unexpected.empty()) problem.notes.push_back("unexpected: " + listed(unexpected, most));
  std::ranges::copy_n(unlike.begin(), std::min(std::ssize(unlike), static_cast<ptrdiff_t>(most)),
                      std::back_inserter(problem.notes));
  throw Refusal(problem);
}

}  // namespace core

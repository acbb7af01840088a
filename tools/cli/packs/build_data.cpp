#include "tools/cli/packs/build_data.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/packs/run_packs.hpp"

namespace cli {
namespace {

namespace fs = core::fs;
namespace packs = core::packs;
using core::Node;
using core::Problem;
using core::Refusal;
using core::shown;

class SourceFinder {
 public:
  // `text` is PATH or NAME=PATH.
  void add_flag(const std::string& flag, const std::string& text) {
    const size_t equals = fs::exists(core::resolve_path(text, {})) ? std::string::npos : text.find('=');
    const fs::path path = core::resolve_path(text.substr(equals + 1), {});
    const std::string name = equals == std::string::npos ? path.filename().string() : text.substr(0, equals);
    if (!fs::is_directory(path)) return add(flag, name, {path, flag == "--config"});

    const size_t earlier = found_;
    for (fs::recursive_directory_iterator at(path, fs::directory_options::follow_directory_symlink), end; at != end;
         ++at) {
      const fs::path& file = at->path();
      if (file.filename().string().starts_with('.')) {
        at.disable_recursion_pending();
      } else if (!at->is_directory()) {
        const bool is_yaml = file.extension() == ".yaml" || file.extension() == ".yml";
        add(flag, name / file.lexically_relative(path), {file, flag == "--config" && is_yaml});
      }
    }
    if (found_ == earlier)
      throw Refusal(Problem{fmt::format("{}: the folder {} has no files", flag, shown(path)), "correct the path"});
  }

  DataSources take() { return std::move(sources_); }

 private:
  void add(const std::string& flag, const std::string& name, const DataSource& source) {
    const std::string subject = fmt::format("{}: {}", flag, shown(source.path));
    if (!fs::is_regular_file(source.path)) {
      throw Refusal(Problem{fmt::format("{} is {}, expected a file or a folder", subject,
                                        fs::exists(source.path) ? "a pipe or a device" : "missing"),
                            "correct the path"});
    }
    if (!packs::is_file_name(name)) {
      throw Refusal(Problem{
          fmt::format("{} would be named {}, expected {}", subject, core::in_quotes(name), packs::kFileNameRule),
          fmt::format("rename it, or write {} NAME=PATH", flag)});
    }
    ++found_;
    for (auto& [taken, other] : sources_) {
      if (taken == name && other.path == source.path) {
        other.is_config |= source.is_config;
        return;
      }
      if ((taken + "/").starts_with(name + "/") || name.starts_with(taken + "/")) {
        throw Refusal(Problem{fmt::format("{} and {} both need the name {}", subject, shown(other.path),
                                          core::in_quotes(std::min(name, taken))),
                              fmt::format("give one another name, with {} NAME=PATH", flag)});
      }
    }
    check_room(subject, source);
    sources_.emplace(name, source);
  }

  void check_room(const std::string& subject, const DataSource& source) {
    const size_t bytes = bytes_ + fs::file_size(source.path);
    if (sources_.size() == packs::kMaxDataFiles || bytes > packs::kMaxDataBytes) {
      throw Refusal(Problem{fmt::format("{} takes the pack past the limit of {} files and {} GiB", subject,
                                        packs::kMaxDataFiles, packs::kMaxDataBytes >> 30),
                            "make several packs, or make one file of many images with ssl-run data pack"});
    }
    bytes_ = bytes;
  }

  DataSources sources_;
  size_t found_ = 0;  // with those that were named twice
  size_t bytes_ = 0;
};

void refuse_plain_secrets(const core::Instances& hooks, const Node& plugins, core::Problems& problems) {
  for (const core::Instance& hook : hooks) {
    for (const core::Key& option : hook.manifest().keys()) {
      const Node& value = plugins[hook.name][option.name];
      if (option.type != core::Type::kSecret || value.text.empty() || value.text.starts_with("env:")) continue;
      problems.push_back({fmt::format("{}plugins.{}.{} gives a secret, which every user of the pack could read",
                                      value.origin.prefix(), hook.name, option.name),
                          "write env:NAME"});
    }
  }
}

class ConfigChecker {
 public:
  ConfigChecker(const packs::Pack& pack, const Arguments& arguments)
      : label_(pack.index.label()), arguments_(arguments) {
    packs_.resolver().adopt(pack);
  }

  // `config` is the name of one in the pack, or empty for none.
  core::Instances check(const std::string& config, core::Problems& problems) {
    const Node packed = config.empty() ? Node::map() : packs_.load(label_ + "/" + config, {}, problems);
    // A recipe may leave the data to its users.
    Node whole = Node::map();
    for (const char* split : {"data.train=fashion-mnist:train", "data.test=fashion-mnist:test"})
      core::apply_set(whole, split, problems);
    overlay(whole, packed);
    for (const std::string& assignment : arguments_.all("vet-with")) core::apply_set(whole, assignment, problems);
    packs_.read(whole, problems);

    core::HookRequest wanted{
        whole["plugins"], whole["packs"], arguments_.request.plugins, arguments_.request.without, {}};
    wanted.added.push_back(label_);
    core::Instances hooks = core::choose_hooks(wanted, packs_, problems).instances;
    refuse_plain_secrets(hooks, packed["plugins"], problems);
    return hooks;
  }

 private:
  std::string label_;
  const Arguments& arguments_;
  packs::RunPacks packs_;
};

}  // namespace

DataSources find_data_sources(const Arguments& arguments, core::Problems& problems) {
  SourceFinder finder;
  for (const std::string flag : {"config", "file"}) {
    for (const std::string& text : arguments.all(flag))
      core::collect(problems, [&] { finder.add_flag("--" + flag, text); });
  }
  return finder.take();
}

std::vector<packs::DataEntry> copy_data(const DataSources& sources, const fs::path& folder) {
  std::vector<packs::DataEntry> entries;
  for (const auto& [name, source] : sources) {
    const fs::path copy = folder / packs::kDataFolder / name;
    core::make_folder(copy.parent_path());
    const core::Descriptor original(source.path, O_RDONLY);
    std::string digest;
    core::stream_to_file(copy, [&](const core::Sink& sink) { digest = packs::stream_and_hash(original, sink); });
    entries.push_back({name, static_cast<int64_t>(fs::file_size(copy)), digest, source.is_config});
  }
  return entries;
}

core::Instances check_configs(packs::Pack pack, const Arguments& arguments) {
  pack.hooks = packs::hooks_of(pack);
  ConfigChecker checker(pack, arguments);
  core::Problems problems;
  core::Instances hooks = checker.check("", problems);
  core::refuse_if_any(problems);
  for (const std::string& config : pack.index.names_of_files(true))
    core::collect(problems, [&] { checker.check(config, problems); });
  core::refuse_if_any(problems);
  return hooks;
}

}  // namespace cli

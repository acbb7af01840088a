// pack build: vets hooks together, and writes them, with any data files and configs, and their index.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/python.hpp"
#include "core/config/layers.hpp"
#include "core/config/yaml.hpp"
#include "core/hooks/link/catalog.hpp"
#include "core/packs/libraries.hpp"
#include "core/packs/source.hpp"
#include "core/rehearsal/validate.hpp"
#include "tools/cli/packs/build_data.hpp"

namespace cli {
namespace {

namespace fs = core::fs;
namespace packs = core::packs;
using core::Node;
using core::Problem;
using core::Refusal;
using core::shown;

// The folder in which a pack is put together. Unless it has been moved away by then, it goes with this object.
class DraftFolder {
 public:
  explicit DraftFolder(const fs::path& to) : path_(core::draft_of(to)) {
    fs::remove_all(path_);
    core::make_folder(path_);
  }
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;
  ~DraftFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Hooks are vetted as loose files, so they are told where the pack's files are that their options name.
core::Names sets_for_packed_files(const core::Instances& hooks) {
  core::Names sets;
  for (const core::Instance& hook : hooks) {
    for (const core::Difference& each : core::differences(hook.written, hook.options.written())) {
      const Node value = hook.options.written()[each.key];
      if (!value.is_null())
        sets.push_back(
            fmt::format("plugins.{}.{}={}", hook.name, each.key, value.is_list() ? to_yaml(value) : value.text));
    }
  }
  return sets;
}

class Builder {
 public:
  explicit Builder(const Arguments& arguments)
      : arguments_(arguments), to_(core::resolve_path(arguments.one("to"), ".")) {
    index_.name = flag("name", packs::is_pack_name(arguments.one("name")), packs::kNameRule);
    index_.version = flag("version", packs::is_version(arguments.one("version")), packs::kVersionRule);
    index_.platform = packs::this_platform();
    index_.vetted_by = "ssl-run " SSLRUN_VERSION;
    if (!flag("to", arguments.has("to"), "a folder").empty()) check_folder();
    bool has_all = true;
    for (const std::string& hook : arguments.subjects)
      has_all &= core::collect(problems_, [&] { add(core::find_hook(hook, {})); });
    if (has_all) read_defaults();
    sources_ = find_data_sources(arguments, problems_);
    if (arguments.subjects.empty() && !arguments.has("file") && !arguments.has("config")) {
      problems_.push_back({"found nothing to pack, expected a hook's name or path, --file or --config",
                           "name at least one; ssl-run pack build --help says more"});
    }
    core::refuse_if_any(problems_);
  }

  void build() {
    const DraftFolder draft(to_);
    for (const auto& [name, hook] : hooks_) core::write_file(draft.path() / hook.entry.file(), {hook.bytes});
    index_.files = copy_data(sources_, draft.path());
    const core::Instances packed = sources_.empty() ? core::Instances{} : check_configs(write_index(draft), arguments_);
    vet(sets_for_packed_files(packed));
    const std::string digest = write_index(draft).digest;

    check_folder();
    core::refuse_if_any(problems_);
    core::put_in_place(draft.path(), to_);
    print(fmt::format("built {}@{} in {}", index_.label(), digest, shown(to_)));
    print(fmt::format("to sign it: {} pack sign {} --key NAME.key", core::shell_word(arguments_.program),
                      core::shell_word(shown(to_))));
  }

 private:
  struct Hook {
    core::HookFile file;
    std::string bytes;
    packs::IndexEntry entry;
  };

  // Each hook is validated with all the others loaded, which links them against each other and the default hooks.
  void vet(const core::Names& further_sets) {
    core::Request request = arguments_.request;
    std::ranges::copy(arguments_.all("vet-with"), std::back_inserter(request.sets));
    std::ranges::copy(further_sets, std::back_inserter(request.sets));
    for (const auto& [name, hook] : hooks_) request.plugins.push_back(hook.file.reference());
    for (auto& [name, hook] : hooks_) {
      Node& vetting = hook.entry.vetting;
      const size_t earlier = problems_.size();
      core::validate(hook.file.reference(), request, [&, &subject = name](const core::Verdict& verdict) {
        std::ranges::copy(verdict.problems, std::back_inserter(problems_));
        for (const std::string& warning : verdict.warnings)
          core::tell(fmt::format("warning: {}: {}", subject, warning));
        const char* result = verdict.warnings.empty() ? "passed" : "warned";
        vetting.set(verdict.check, Node::scalar(verdict.was_made ? result : "not run"));
      });
      const auto left_out = std::ranges::count(vetting.children, "not run", &Node::text);
      core::tell(fmt::format("{} {}: {}{}", name, hook.entry.version, problems_.size() > earlier ? "FAILED" : "passed",
                             left_out > 0 ? ", with " + core::counted(left_out, "check") + " not run" : ""));
    }
    for (const auto& [name, hook] : hooks_) {
      if (core::MappedFile(hook.file.path).bytes() == hook.bytes) continue;
      problems_.push_back(
          {shown(hook.file.path) + " has changed while it was vetted", "run this again, once its build has ended"});
    }
    core::refuse_if_any(problems_);
  }

  // Gives the pack as it then reads back.
  packs::Pack write_index(const DraftFolder& draft) {
    index_.hooks.clear();
    for (const auto& [name, hook] : hooks_) index_.hooks.push_back(hook.entry);
    core::write_file(draft.path() / packs::kIndexFile, {packs::to_text(index_)});
    return packs::check_files(packs::read_raw_pack(draft.path(), shown(to_)));
  }

  std::string flag(const char* name, bool is_sound, std::string_view expected) {
    if (!is_sound) {
      problems_.push_back(
          {fmt::format("--{} is {}, expected {}", name,
                       arguments_.has(name) ? core::in_quotes(arguments_.one(name)) : "missing", expected),
           "write it as in: --name team --version 1.2.0 --to dist/team"});
    }
    return arguments_.one(name);
  }

  // The folder is replaced as a whole, so it may hold nothing but an earlier pack.
  void check_folder() {
    if (const std::string why = core::why_unwritable(to_.parent_path()); !why.empty())
      return problems_.push_back({"--to: " + why, "give another folder"});
    if (!fs::exists(fs::symlink_status(to_)) || (fs::is_directory(fs::symlink_status(to_)) && fs::is_empty(to_)))
      return;
    if (!holds_only_a_pack()) {
      problems_.push_back({fmt::format("--to: {} is there, and is not only a pack's folder", shown(to_)),
                           "give a new or an empty folder"});
    } else if (!arguments_.has("overwrite")) {
      problems_.push_back(
          {fmt::format("--to: {} holds a pack already", shown(to_)), "give another folder, or --overwrite"});
    }
  }

  bool holds_only_a_pack() const {
    core::Names own = {packs::kIndexFile, packs::kSignatureFile};
    try {
      const packs::Index earlier =
          packs::parse_index(core::read_file(to_ / packs::kIndexFile, packs::kMaxPackBytes), "");
      for (const packs::IndexEntry& entry : earlier.hooks) own.push_back(entry.file());
      if (!earlier.files.empty()) own.emplace_back(packs::kDataFolder);
      for (const auto& [name, file] : packs::open_data_files(to_ / packs::kDataFolder)) {
        if (earlier.find(name) == nullptr) return false;
      }
    } catch (const std::exception&) {
      return false;
    }
    return !fs::is_symlink(to_) && std::ranges::all_of(fs::directory_iterator(to_), [&](const fs::path& file) {
      return std::ranges::count(own, file.filename().string()) > 0;
    });
  }

  void add(const core::HookFile& file) {
    const core::Manifest& manifest = file.manifest;
    const std::string subject = "hook file " + shown(file.path);
    if (const auto twin = hooks_.find(manifest.name); twin != hooks_.end()) {
      throw Refusal(Problem{
          fmt::format("{} and {} are both named '{}'", shown(twin->second.file.path), shown(file.path), manifest.name),
          "leave one out, or rename it in its source"});
    }
    std::string bytes(core::MappedFile(file.path).bytes());
    constexpr size_t kRoomForTheRest = 2 << 20;  // the index, the signature and a tar's headers
    total_bytes_ += bytes.size();
    if (total_bytes_ > packs::kMaxPackBytes - kRoomForTheRest) {
      throw Refusal(
          Problem{fmt::format("with {}, the pack is past the limit of {} MiB", subject, packs::kMaxPackBytes >> 20),
                  "strip the hooks, or make several packs"});
    }
    const core::Names libraries = file.python ? imports_of(file) : libraries_of(bytes, manifest, subject);
    index_.abi = std::max(index_.abi, manifest.abi);
    packs::IndexEntry entry{manifest.name, manifest.version, std::ssize(bytes), core::digest_of({bytes}),
                            libraries,     Node::map(),      Node::map(),       file.python.has_value()};
    hooks_.emplace(manifest.name, Hook{file, std::move(bytes), std::move(entry)});
  }

  // Only the hook's own file goes into the pack.
  static core::Names imports_of(const core::HookFile& file) {
    core::require_python();
    const core::Names& libraries = file.python.value().libraries;
    for (const std::string& name : libraries) {
      const fs::path neighbour = file.path.parent_path() / name;
      if (file.is_stock || (!fs::exists(neighbour / "__init__.py") && !fs::exists(neighbour.string() + ".py")))
        continue;
      throw Refusal(Problem{
          fmt::format("hook file {} imports {} from beside it, which no signature would cover", shown(file.path), name),
          "move that code into the hook's file, or into a package that its users install"});
    }
    return libraries;
  }

  core::Names libraries_of(std::string_view bytes, const core::Manifest& manifest, const std::string& subject) {
    const core::Linkage linkage = core::read_linkage(bytes, subject);
    packs::system_libraries(linkage, manifest, subject);
    if (std::ranges::count(linkage.imported, "dlopen") + std::ranges::count(linkage.imported, "dlmopen") > 0)
      core::tell(fmt::format("warning: {} calls dlopen, and no signature covers what that loads", subject));
    if (const std::string glibc = linkage.newest("GLIBC_");
        index_.glibc.empty() || packs::is_older(index_.glibc, glibc))
      index_.glibc = glibc;
    return linkage.libraries;
  }

  void read_defaults() {
    for (const std::string& assignment : arguments_.request.sets) {
      Node layer = Node::map();
      core::apply_set(layer, assignment, problems_);
      if (layer.children.empty()) continue;
      const std::string key = assignment.substr(0, assignment.find('='));
      const std::vector<Node>& entries = layer["plugins"].children;
      const auto hook = entries.size() == 1 ? hooks_.find(entries[0].key) : hooks_.end();
      if (hook == hooks_.end() || !entries[0].is_map() || entries[0].find("use") != nullptr) {
        problems_.push_back({fmt::format("--set {} is no option of a hook in this pack", key),
                             fmt::format("write plugins.HOOK.OPTION for one of {}, or give it to --vet-with",
                                         core::listed(core::keys_of(hooks_)))});
        continue;
      }
      for (const core::Key& option : hook->second.file.manifest.keys()) {
        const Node& value = entries[0][option.name];
        if (option.type != core::Type::kSecret || value.is_null() || value.text.starts_with("env:")) continue;
        problems_.push_back({fmt::format("--set {} gives a secret, which every user of the pack could read", key),
                             "give env:NAME, or give it to --vet-with"});
      }
      overlay(hook->second.entry.options, entries[0]);
    }
  }

  const Arguments& arguments_;
  fs::path to_;
  core::Problems problems_;
  packs::Index index_;
  std::map<std::string, Hook> hooks_;  // by name, so that the order of the arguments does not show in the bytes
  size_t total_bytes_ = 0;
  DataSources sources_;
};

}  // namespace

int pack_build(const Arguments& arguments) {
  Builder(arguments).build();
  return kDone;
}

}  // namespace cli

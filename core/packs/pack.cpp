#include "core/packs/pack.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sslrun/hook.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/config/yaml.hpp"
#include "core/hooks/python/python_hook.hpp"
#include "core/packs/libraries.hpp"

namespace core::packs {
namespace {

constexpr const char* kGetItAgain = "get the pack again from its publisher, and install that";

const std::string& file_of(const RawPack& raw, const char* name, size_t most) {
  const auto file = raw.files.find(name);
  if (file == raw.files.end()) {
    throw Refusal(Problem{fmt::format("{}: it has no {}", raw.subject, name),
                          "name a folder that ssl-run pack build made, or a tar of one"});
  }
  if (file->second.size() > most)
    throw Refusal(Problem{fmt::format("{}: {} is past the limit of {} bytes", raw.subject, name, most), kGetItAgain});
  return file->second;
}

Problem changed_file(const Pack& pack, const std::string& name, int64_t size, const std::string& digest,
                     const std::string& found) {
  return {fmt::format("{}: {} has been changed", pack.subject, name),
          kGetItAgain,
          {fmt::format("expected: {} bytes, {}", size, digest), "found:    " + found}};
}

void pass_over(std::string_view /*bytes*/) {}

void check_size(const Pack& pack, const DataEntry& entry) {
  if (!pack.data.contains(entry.name))
    throw Refusal(Problem{fmt::format("{}: {}/{} is missing", pack.subject, kDataFolder, entry.name), kGetItAgain});
  if (const int64_t size = size_of(*pack.data.at(entry.name)); size != entry.size)
    throw Refusal(changed_file(pack, entry.name, entry.size, entry.digest, counted(size, "byte")));
}

// In a pack of only hooks, a data folder is clutter like any other hidden one.
void open_data(Pack& pack) {
  try {
    if (pack.index.files.empty()) {
      pack.data.clear();
    } else if (pack.is_folder) {
      pack.data = open_data_files(pack.place / kDataFolder);
    }
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("{}: {}", pack.subject, error.what()), kGetItAgain});
  }
}

void check_contents(Pack& pack) {
  open_data(pack);
  Problems problems;
  for (const DataEntry& entry : pack.index.files) {
    collect(problems, [&] {
      entry.size <= kMaxSmallFileBytes ? read_verified(pack, entry, pass_over) : check_size(pack, entry);
    });
  }
  Names known = {kIndexFile, kSignatureFile};
  for (const IndexEntry& entry : pack.index.hooks) {
    known.push_back(entry.file());
    const auto file = pack.files.find(entry.file());
    if (file == pack.files.end()) {
      problems.push_back({fmt::format("{}: {} is missing", pack.subject, entry.file()), kGetItAgain});
    } else if (const std::string digest = digest_of({file->second});
               digest != entry.digest || std::ssize(file->second) != entry.size) {
      problems.push_back(changed_file(pack, entry.file(), entry.size, entry.digest,
                                      fmt::format("{} bytes, {}", file->second.size(), digest)));
    }
  }
  Names unlisted = keys_of(pack.files);
  std::erase_if(unlisted, [&](const std::string& name) { return std::ranges::count(known, name) > 0; });
  for (const auto& [name, file] : pack.data) {
    if (pack.index.find(name) == nullptr) unlisted.push_back(fmt::format("{}/{}", kDataFolder, name));
  }
  if (!unlisted.empty()) {
    problems.push_back(
        {fmt::format("{}: it holds {}, which {} does not list", pack.subject, listed(unlisted, 4), kIndexFile),
         fmt::format("remove that, or {}", kGetItAgain)});
  }
  refuse_if_any(problems);
}

void check_machine(const Pack& pack, Problems& problems) {
  const Index& index = pack.index;
  if (index.hooks.empty()) return;
  if (index.platform != this_platform()) {
    problems.push_back(
        {fmt::format("{}: it is built for {}, expected {}", pack.subject, index.platform, this_platform()),
         "ask its publisher for a pack that is built for " + this_platform()});
  }
  if (const std::string glibc = gnu_get_libc_version(); !index.glibc.empty() && is_older(glibc, index.glibc)) {
    problems.push_back({fmt::format("{}: it needs glibc {}, and this machine has {}", pack.subject, index.glibc, glibc),
                        "ask its publisher to build it on a system as old as this one"});
  }
  if (index.abi > SSLRUN_ABI_VERSION) {
    problems.push_back(
        {fmt::format("{}: it needs hook ABI {}, and this ssl-run has {}", pack.subject, index.abi, SSLRUN_ABI_VERSION),
         "upgrade ssl-run"});
  }
}

Pack with_index(RawPack raw) {
  Pack pack{std::move(raw)};
  const std::string& text = file_of(pack, kIndexFile, kMaxConfigBytes);
  pack.index = parse_index(text, fmt::format("{}: {}", pack.subject, kIndexFile));
  pack.digest = digest_of({text});
  return pack;
}

HookFile read_hook(const Pack& pack, const IndexEntry& entry) {
  const std::string subject = fmt::format("{}: {}", pack.subject, entry.file());
  const std::string& bytes = pack.files.at(entry.file());
  HookFile file{pack.place / entry.file(), false, "", {}};
  if (entry.is_python) {
    file = read_python_hook(file.path, bytes, entry.name, subject);
  } else {
    file.manifest_text = find_manifest(bytes, subject);
    file.manifest = parse_manifest(file.manifest_text, subject);
  }
  file.digest = entry.digest;
  if (file.manifest.name != entry.name) {
    throw Refusal(Problem{fmt::format("{} is the hook {}, expected {}", subject, file.manifest.name, entry.name),
                          "have its publisher make the pack again, with ssl-run pack build"});
  }
  Packing& packing = file.packing.emplace(Packing{pack.index.name, pack.index.version, pack.digest, entry.options});
  if (!entry.is_python) packing.libraries = system_libraries(read_linkage(bytes, subject), file.manifest, subject);
  if (pack.signer) packing.signer = {pack.signer->name, spelt(pack.signer->key.id), pack.signer->key.line()};
  return file;
}

}  // namespace

bool is_clutter(const fs::path& name) {
  const std::string text = name.empty() ? "" : *name.begin();
  const bool is_usual = text.starts_with('.') || text.starts_with("README") || text.starts_with("LICENSE");
  return text.starts_with("._") || (is_usual && name.filename().string().find(".so") == std::string::npos);
}

std::string top_of_pack(const Files& files) {
  std::optional<std::string> top;
  for (const auto& [path, bytes] : files) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    if (path == folder + kIndexFile && (!top || folder.size() < top->size())) top = folder;
  }
  return top.value_or("");
}

Files from_top_of_pack(Files files) {
  const std::string top = top_of_pack(files);
  Files inner;
  for (auto& [path, bytes] : files) {
    const bool is_inside = path.starts_with(top);
    const std::string name = is_inside ? path.substr(top.size()) : path;
    // Under this name, one that lies outside cannot pass for a file of the pack.
    if (!is_clutter(name)) inner[is_inside ? name : "/" + name] = std::move(bytes);
  }
  return inner;
}

Pack check_files(RawPack raw) {
  Pack pack = with_index(std::move(raw));
  check_contents(pack);
  return pack;
}

Pack verify(RawPack raw, const Trust& trust) {
  const std::string& index = file_of(raw, kIndexFile, kMaxConfigBytes);
  if (!raw.files.contains(kSignatureFile)) {
    std::error_code absent;
    throw UntrustedPack(
        Problem{fmt::format("{}: it is not signed", raw.subject),
                fmt::format("have its publisher run: ssl-run pack sign {} --key NAME.key",
                            fs::is_directory(raw.place, absent) ? shell_word(shown(raw.place)) : "DIR")});
  }
  const DetachedSignature signature = parse_signature(file_of(raw, kSignatureFile, kMaxKeyFileBytes),
                                                      fmt::format("{}: {}", raw.subject, kSignatureFile));
  const Signer signer = trust.identify(index, signature, raw.subject);

  Pack pack = with_index(std::move(raw));
  pack.signer = signer;
  Problems problems = trust.objections(signer, pack.index, pack.subject);
  check_machine(pack, problems);
  collect(problems, [&] { check_contents(pack); });
  refuse_if_any(problems);
  pack.hooks = hooks_of(pack);
  return pack;
}

void check_large_files(const Pack& pack) {
  Problems problems;
  for (const DataEntry& entry : pack.index.files) {
    if (entry.size > kMaxSmallFileBytes) collect(problems, [&] { read_verified(pack, entry, pass_over); });
  }
  refuse_if_any(problems);
}

void read_verified(const Pack& pack, const DataEntry& entry, const Sink& sink) {
  check_size(pack, entry);
  if (const std::string digest = stream_and_hash(*pack.data.at(entry.name), sink); digest != entry.digest)
    throw Refusal(
        changed_file(pack, entry.name, entry.size, entry.digest, fmt::format("{} bytes, {}", entry.size, digest)));
}

void expect(const Pack& pack, const Reference& wanted) {
  const auto differs = [](const std::string& named, const std::string& found) {
    return !named.empty() && named != found;
  };
  if (differs(wanted.name, pack.index.name) || differs(wanted.version, pack.index.version)) {
    throw Refusal(Problem{fmt::format("{}: it holds {}, expected {}", pack.subject, pack.index.label(),
                                      Reference{wanted.name, wanted.version}.spelt()),
                          kGetItAgain});
  }
  if (differs(wanted.digest, pack.digest)) {
    throw Refusal(Problem{fmt::format("{}: it is not the pack whose digest is pinned", pack.subject),
                          "install the pack that has that digest, or pin this one",
                          {"expected: " + wanted.digest, "found:    " + pack.digest}});
  }
}

std::vector<size_t> hooks_named(const Pack& pack, const std::string& name) {
  const Names names = names_of(pack.index.hooks, &IndexEntry::name);
  std::vector<size_t> places;
  for (size_t i = 0; i < names.size(); ++i) {
    if (name.empty() || name == names[i]) places.push_back(i);
  }
  if (name.empty() || !places.empty()) return places;
  throw Refusal(Problem{fmt::format("{}: it has no hook named {}", pack.subject, in_quotes(name)),
                        "name one of: " + listed(names), closest_note(name, names)});
}

std::vector<HookFile> hooks_of(const Pack& pack) {
  std::vector<HookFile> hooks;
  Problems problems;
  for (const IndexEntry& entry : pack.index.hooks) collect(problems, [&] { hooks.push_back(read_hook(pack, entry)); });
  refuse_if_any(problems);
  return hooks;
}

}  // namespace core::packs

#include "core/packs/store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/base/digest.hpp"
#include "core/config/yaml.hpp"
#include "core/packs/homes.hpp"
#include "core/packs/source.hpp"

namespace core::packs {
namespace {

fs::path user_store() { return user_home() / "packs"; }

// A folder of this process's own, beside the store: on its file system, and no part of it. There is no lock, since
// clusters' file systems often have none; what a killed process left is told by its age.
class StagingFolder {
 public:
  StagingFolder() {
    make_folder(user_store());
    const fs::path all = draft_of(fs::canonical(user_store()));
    std::error_code gone;
    for (const fs::path& other : fs::directory_iterator(all, gone)) {
      const fs::file_time_type changed = fs::last_write_time(other, gone);
      if (!gone && fs::file_time_type::clock::now() - changed > std::chrono::hours(24)) fs::remove_all(other, gone);
    }
    std::random_device device;
    path_ = all / fmt::format("{:08x}{:08x}", device(), device());
    make_folder(path_);
  }
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

bool has_digest(const Installed& installed, const std::string& digest) {
  try {
    return digest_of({read_file(installed.folder / kIndexFile, kMaxConfigBytes)}) == digest;
  } catch (const FileError&) {
    return false;
  }
}

Installed find_installed(const Reference& wanted) {
  const std::vector<Installed> all = list_installed();
  std::vector<Installed> fitting = all;
  std::erase_if(fitting, [&](const Installed& each) {
    return each.name != wanted.name || (!wanted.version.empty() && each.version != wanted.version);
  });
  for (const Installed& each : fitting) {
    if (wanted.digest.empty() || has_digest(each, wanted.digest)) return each;
  }
  // Opening it tells how it differs.
  if (!fitting.empty() && !wanted.version.empty()) return fitting.front();

  Names labels;
  for (const Installed& each : all) labels.push_back(each.label());
  Problem problem{fmt::format("pack {} is not installed; installed packs: {}", wanted.spelt(), listed(labels)),
                  "run ssl-run pack install with its folder, tar or URL"};
  if (!is_installed(wanted.name)) problem.notes = closest_note(wanted.name, installed_names());
  if (std::error_code absent; fs::exists(fs::path(wanted.name) / kIndexFile, absent))
    problem.fix += fmt::format(", or write ./{} for the folder of that name", wanted.name);
  throw Refusal(problem);
}

std::optional<Pack> open_if_sound(const Installed& installed, const Trust& trust, bool reads_all) {
  Problems refused;
  std::optional<Pack> pack;
  collect(refused, [&] {
    Pack opened = open_pack(installed, trust);
    if (reads_all) check_large_files(opened);
    pack = std::move(opened);
  });
  return pack;
}

// Whether this is the very pack, under the same key. Refuses if it stands in the pack's way.
bool is_same(const Pack& pack, const Pack& installed, const Trust& trust) {
  const Index& index = pack.index;
  const bool has_same_signer = installed.signer->key.point == pack.signer->key.point;
  if (installed.digest == pack.digest) return has_same_signer;
  if (!has_same_signer && !trust.is_owner(pack.signer->key, index.name)) {
    throw Refusal(Problem{
        fmt::format("{}: it is named {} and signed by {}, and the installed {} is signed by {}", pack.subject,
                    index.name, pack.signer->described(), installed.index.label(), installed.signer->described()),
        fmt::format("if the name is really theirs too, run ssl-run trust add KEY.pub --for {} for each of the two keys",
                    index.name)});
  }
  if (installed.index.version != index.version) return false;
  throw Refusal(Problem{fmt::format("{}: other bytes are installed as {} already", pack.subject, index.label()),
                        "have its publisher give it a new version, or first run: ssl-run pack remove " + index.label(),
                        {"installed: " + installed.digest, "this one:  " + pack.digest}});
}

bool is_in_store(const Pack& pack, const Trust& trust) {
  for (const Installed& each : list_installed()) {
    if (each.name != pack.index.name) continue;
    const std::optional<Pack> other = open_if_sound(each, trust, each.version == pack.index.version);
    if (other && is_same(pack, *other, trust)) return true;
    if (!other && each.version == pack.index.version && each.folder.parent_path() != user_store()) {
      throw Refusal(Problem{fmt::format("{}: the site's copy {} is refused, and would be used before yours",
                                        pack.subject, each.folder.string()),
                            "ask its owner to install it again; meanwhile, name the pack by its path"});
    }
  }
  return false;
}

// Data files are read-only, so that a hook that takes one for its output cannot spoil the pack.
void write_pack(const Pack& pack, const fs::path& folder) {
  make_folder(folder);
  for (const auto& [name, bytes] : pack.files) write_file(folder / name, {bytes});
  for (const DataEntry& entry : pack.index.files) {
    const fs::path file = folder / kDataFolder / entry.name;
    make_folder(file.parent_path());
    stream_to_file(file, [&](const Sink& sink) { read_verified(pack, entry, sink); });
    fs::permissions(file, fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write,
                    fs::perm_options::remove);
  }
}

}  // namespace

std::vector<Installed> list_installed() {
  std::vector<Installed> all;
  for (const fs::path& home : all_homes()) {
    std::error_code absent;
    for (const fs::path& folder : fs::directory_iterator(home / "packs", absent)) {
      const std::string label = folder.filename();
      const size_t at = label.find('@');
      if (is_label(label)) all.push_back({label.substr(0, at), label.substr(at + 1), folder});
    }
  }
  std::ranges::stable_sort(all, [](const Installed& a, const Installed& b) {
    return a.name != b.name ? a.name < b.name : is_older(b.version, a.version);
  });
  return all;
}

Names installed_names() {
  Names names = names_of(list_installed(), &Installed::name);
  const auto repeats = std::ranges::unique(names);
  names.erase(repeats.begin(), repeats.end());
  return names;
}

bool is_installed(const std::string& name) { return std::ranges::count(installed_names(), name) > 0; }

RawPack find_raw_pack(const Reference& reference) {
  if (!reference.path.empty()) return read_raw_pack(reference.path);
  const Installed installed = find_installed(reference);
  return read_raw_pack(installed.folder, installed.label());
}

Pack open_pack(const Installed& installed, const Trust& trust) {
  Pack pack = verify(read_raw_pack(installed.folder, installed.label()), trust);
  expect(pack, {installed.name, installed.version});
  return pack;
}

Pack open_pack(const Reference& reference, const Trust& trust) {
  Pack pack = reference.path.empty() ? open_pack(find_installed(reference), trust)
                                     : verify(read_raw_pack(reference.path), trust);
  expect(pack, reference);
  return pack;
}

bool install(const Pack& pack, const Trust& trust) {
  const fs::path folder = user_store() / pack.index.label();
  std::error_code taken;
  const bool was_taken = fs::exists(fs::symlink_status(folder, taken));
  if (is_in_store(pack, trust)) return false;
  const StagingFolder staging;
  const fs::path draft = staging.path() / "pack";
  write_pack(pack, draft);
  // A plain rename never replaces a pack, so of jobs that race, one wins and the others are held against it.
  if (!was_taken) {
    fs::rename(draft, folder, taken);
    if (!taken) return true;
  }
  if (is_in_store(pack, trust)) return false;
  put_in_place(draft, folder);
  return true;
}

void uninstall(const Installed& installed) {
  if (installed.folder.parent_path() != user_store()) {
    throw Refusal(Problem{fmt::format("pack {} is the site's, in {}", installed.label(), installed.folder.string()),
                          "ask its owner to remove it; to keep it from your runs, use ssl-run trust revoke"});
  }
  const StagingFolder staging;
  put_in_place(installed.folder, staging.path() / "pack");
}

}  // namespace core::packs

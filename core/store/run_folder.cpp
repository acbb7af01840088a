#include "core/store/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/json.hpp"
#include "core/base/problems.hpp"

namespace core {
namespace {

constexpr const char* kLock = ".lock";
constexpr size_t kMaxJsonBytes = size_t{256} << 20;

Problem in_use(const fs::path& folder) {
  return {fmt::format("the output folder {} is in use by a run that is still going", shown(folder)),
          "wait for it or stop it, or give another --out"};
}

struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0}; }

// A file that cannot be read says nothing, and the folder then counts as holding a stranger's files.
template <class Read>
void read_if_sound(const fs::path& file, const Read& read) {
  try {
    read(read_file(file, kMaxJsonBytes));
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

Names host_outputs() { return {"run.json", "config.yaml", "summary.json", "checkpoints", "diagnostics"}; }

EarlierRun look_into(const fs::path& folder, const Names& outputs) {
  EarlierRun earlier;
  std::error_code absent;
  for (const fs::path& path : fs::directory_iterator(folder, absent)) {
    const std::string name = path.filename();
    if (name != kLock && !name.starts_with("previous-") && !is_draft(path)) earlier.entries.push_back(name);
    if (std::ranges::count(outputs, name) > 0) earlier.outputs.push_back(name);
  }
  std::ranges::sort(earlier.entries);
  std::ranges::sort(earlier.outputs);
  int64_t format = 0;
  read_if_sound(folder / "run.json", [&](const std::string& text) {
    earlier.record_text = text;
    const Json json = parse_json(text);
    format = json.at("format");
    earlier.record = {json.at("id"),          json.at("attempt"),
                      json.at("command"),     json.at("config"),
                      json.at("data"),        json.at("request"),
                      json.at("resume_from"), json.at("reset_state"),
                      json.at("foreign"),     json.value("data_sample", Names{})};
  });
  if (format > kRunFormat) {
    throw Refusal(Problem{fmt::format("the output folder {} holds a run in format {}, and this ssl-run reads up to {}",
                                      shown(folder), format, kRunFormat),
                          "upgrade ssl-run, or give another --out"});
  }
  read_if_sound(folder / "summary.json", [&](const std::string& text) {
    const Json json = parse_json(text);
    earlier.steps = json.at("steps");
    earlier.status = json.at("status");
    for (const auto& [name, hook] : json.at("hooks").items()) earlier.digests[name] = hook.at("digest");
  });
  return earlier;
}

void check_available(const fs::path& folder) {
  if (const std::string why = why_unwritable(folder); !why.empty()) {
    throw Refusal(Problem{fmt::format("--out: the output folder {} is not writable: {}", shown(folder), why),
                          "give another --out, or mend its permissions"});
  }
  std::error_code absent;
  if (!fs::exists(folder / kLock, absent)) return;
  struct flock lock = whole_file();
  if (fcntl(Descriptor(folder / kLock, O_RDONLY).number(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
    throw Refusal(in_use(folder));
  }
}

FolderLock::FolderLock(const fs::path& folder) {
  make_folder(folder);
  file_ = Descriptor(folder / kLock, O_RDWR | O_CREAT);
  struct flock lock = whole_file();
  if (fcntl(file_.number(), F_OFD_SETLK, &lock) == 0) return;
  if (errno == EAGAIN || errno == EACCES) throw Refusal(in_use(folder));
  const char* why = std::strerror(errno);
  tell(fmt::format("warning: {} cannot be locked ({}), so nothing keeps a second run out of it", shown(folder), why));
}

fs::path set_aside(const fs::path& folder, const Names& paths) {
  int number = 1;
  while (fs::exists(folder / fmt::format("previous-{}", number))) ++number;
  const fs::path aside = folder / fmt::format("previous-{}", number);
  make_folder(aside);
  for (const std::string& path : paths) {
    make_folder((aside / path).parent_path());
    put_in_place(folder / path, aside / path);
  }
  return aside;
}

void write_run_record(const fs::path& folder, const RunRecord& record, const Json& hooks) {
  write_file(folder / "run.json", {to_text({{"format", kRunFormat},
                                            {"id", record.id},
                                            {"attempt", record.attempt},
                                            {"command", record.command},
                                            {"data", record.data},
                                            {"data_sample", record.data_sample},
                                            {"request", record.request},
                                            {"resume_from", record.resume_from},
                                            {"reset_state", record.reset_state},
                                            {"foreign", record.foreign},
                                            {"hooks", hooks},
                                            {"config", record.config}})});
}

}  // namespace core

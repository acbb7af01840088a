#include "tools/cli/data/commands.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "core/models/progress.hpp"

namespace cli {

Commands data_commands() {
  constexpr Flag kOverwrite{"overwrite", nullptr, "replace the file"};
  return {{"data scan",
           scan_data,
           "PATH [--json]",
           "read every image; prints counts, classes, sizes, means and each bad file",
           {kJsonFlag},
           "the path of the data"},
          {"data pack",
           pack_data,
           "PATH --to FILE [--skip-bad]",
           "check every image, and copy them all into one file",
           {{"to", "FILE", "the packed file"},
            {"skip-bad", nullptr, "leave bad images out, and do not refuse them"},
            kOverwrite},
           "the path of the data"},
          {"data preview",
           preview_data,
           "CONFIG --to FILE.png",
           "draw the views of the first images that a run trains on",
           {{"to", "FILE.png", "the picture"}, {"images", "N", "how many rows (default: 8)"}, kSetFlag, kOverwrite},
           "a config"}};
}

core::OnProgress progress_of(std::string task, int64_t total) {
  return
      [progress = core::Progress(std::move(task), total, "image"), total, before = int64_t{0}](int64_t done) mutable {
        progress.advance(done - std::exchange(before, done));
        if (done == total) progress.finish();
      };
}

core::Scan scan_with_progress(core::Dataset& data) {
  data.load();
  cpu_set_t cores;
  const int threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return core::scan(data, threads, progress_of("reading", data.size()));
}

core::fs::path output_file(const Arguments& arguments, std::string_view signature, std::string_view kind,
                           core::Problems& problems) {
  if (!arguments.has("to")) {
    problems.push_back({fmt::format("--to is missing, expected the path of {}", kind), "add it"});
    return {};
  }
  const core::fs::path path = core::resolve_path(arguments.one("to"), {});
  std::error_code unreadable;
  if (core::fs::exists(path, unreadable) &&
      !(core::fs::is_regular_file(path, unreadable) && core::MappedFile(path).bytes().starts_with(signature))) {
    problems.push_back({fmt::format("--to: {} exists, and is not {}", core::shown(path), kind),
                        "name another file, or remove that one"});
  } else if (core::fs::exists(path, unreadable) && !arguments.has("overwrite")) {
    problems.push_back(
        {fmt::format("--to: {} exists already", core::shown(path)), "name another file, or add --overwrite"});
  } else if (const std::string why = core::why_unwritable(path.parent_path()); !why.empty()) {
    problems.push_back({"--to: " + why, "name a file in another folder"});
  }
  return path;
}

std::string in_bytes(int64_t bytes) {
  if (bytes < 1000) return core::counted(bytes, "byte");
  double size = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGTP";
  for (; size >= 1000 && unit[1] != 0; ++unit) size /= 1000;
  return fmt::format("{:.1f} {}B", size, *unit);
}

}  // namespace cli

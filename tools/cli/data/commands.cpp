#include "tools/cli/data/commands.hpp"

#include "core/base/progress.hpp"
#include "core/ranks/threads.hpp"

namespace cli {

Commands data_commands() {
  constexpr Flag kOverwrite{"overwrite", nullptr, "replace the file"};
  constexpr Flag kSetColumns{"set", "KEY=VALUE", "how to read the data, as in data.columns.label=breed", true};
  return {{"data scan",
           scan_data,
           "PATH [--json]",
           "read every image; prints counts, classes, sizes, means and each bad file",
           {kSetColumns, kJsonFlag},
           "the path of the data"},
          {"data pack",
           pack_data,
           "PATH --to FILE [--skip-bad] [--shorter-side N]",
           "check every image, and copy them all into one file",
           {{"to", "FILE", "the packed file"},
            {"skip-bad", nullptr, "leave bad images out, and do not refuse them"},
            {"skip-blank", nullptr, "leave out images or tiles whose pixels are all alike"},
            {"shorter-side", "N", "shrink larger images, so that their shorter side has N pixels"},
            {"quality", "N", "of the JPEGs that are written anew, up to 100 (default: 95)"},
            kSetColumns,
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
  return core::scan(data, core::available_threads(), progress_of("reading", data.size()));
}

}  // namespace cli

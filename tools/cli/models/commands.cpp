#include "tools/cli/models/commands.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/signals.hpp"
#include "core/packs/run_packs.hpp"

namespace cli {

core::FrozenTrunk open_trunk(const Arguments& arguments) {
  core::packs::RunPacks packs;
  return core::open_trunk(
      {core::resolve_path(arguments.subject(), {}), arguments.one("from"), arguments.all("set"), arguments.one("data")},
      packs);
}

int run_to_end(const std::function<void()>& work, bool tells) {
  core::watch_for_signals();
  std::string text;
  try {
    work();
    return kDone;
  } catch (const core::Interrupted& signal) {
    text = fmt::format("interrupted by {}; there is no result\n", signal.what());
  } catch (const core::Refusal& refusal) {
    text = refusal.what();
  } catch (const std::exception& error) {
    text = core::render(core::problem_of(error));
  }
  if (tells) std::fprintf(stderr, "%s%s", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", text.c_str());
  return kFailed;
}

Commands model_commands() {
  constexpr Flag kFrom{"from", "student|teacher|HOOK",
                       "which weights; a hook such as ema keeps copies (default: the run's eval.from)"};
  constexpr Flag kOverwrite{"overwrite", nullptr, "replace what is there"};
  return {{"export",
           export_trunk,
           "RUN --to FILE",
           "the trunk of an output folder or a checkpoint, for another library",
           {{"to", "FILE", "the file to write, or the folder for transformers"},
            {"format", "safetensors|torch|transformers|onnx", "default: safetensors"},
            kFrom,
            kOverwrite,
            kJsonFlag},
           "an output folder or a checkpoint"},
          {"eval",
           evaluate,
           "RUN|CONFIG",
           "the scores of a run's trunk, or of the one that a config starts from",
           {kSetFlag, kFrom, kJsonFlag},
           "an output folder, a checkpoint or a config"},
          {"embed",
           embed,
           "RUN|CONFIG --data PATH --to FILE.npy",
           "each image's features, and beside them each row's name",
           {{"data", "PATH", "the images, in any form that data.train may have"},
            {"to", "FILE.npy", "the array to write; the names go to FILE.names.txt"},
            {"patches", nullptr, "also write the features of each image's patches, to FILE.patches.npy"},
            kSetFlag,
            kFrom,
            kRanksFlag,
            kOverwrite},
           "an output folder, a checkpoint or a config"},
          {"compare",
           compare_runs,
           "RUN...",
           "the scores and curves of runs side by side, and the keys in which their configs differ",
           {kJsonFlag, {"to", "FILE.html", "also write a page with the curves"}, kOverwrite},
           "output folders",
           kMostComparedRuns}};
}

}  // namespace cli

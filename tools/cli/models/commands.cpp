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
  constexpr Flag kFrom{"from", "teacher|HOOK", "take the method's teacher, or the copies of a hook such as ema"};
  constexpr Flag kOverwrite{"overwrite", nullptr, "replace what is there"};
  return {{"export",
           export_trunk,
           "RUN --to FILE",
           "the trunk of an output folder or a checkpoint, as safetensors",
           {{"to", "FILE", "the .safetensors file to write"}, kFrom, kOverwrite},
           "an output folder or a checkpoint"},
          {"eval",
           evaluate,
           "RUN|CONFIG",
           "kNN and a linear probe on a run's trunk, or on the one that a config starts from",
           {kSetFlag, kFrom, kJsonFlag},
           "an output folder, a checkpoint or a config"},
          {"embed",
           embed,
           "RUN|CONFIG --data PATH --to FILE.npy",
           "each image's features, and beside them each row's name",
           {{"data", "PATH", "the images, in any form that data.train may have"},
            {"to", "FILE.npy", "the array to write; the names go to FILE.names.txt"},
            kSetFlag,
            kFrom,
            kRanksFlag,
            kOverwrite},
           "an output folder, a checkpoint or a config"}};
}

}  // namespace cli

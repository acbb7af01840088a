#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "core/task/trial.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      {"train",
       train,
       "CONFIG [FLAGS]",
       "train, or go on with an unfinished run",
       {"plugins", "without", "set", "out", "resume", "reset-state", "overwrite", "no-rehearsal"},
       "a config"},
      {"check",
       check,
       "check CONFIG [FLAGS]",
       "every check that needs no hook's code; prints the plan",
       {"plugins", "without", "set", "out", "resume", "reset-state", "overwrite", "no-rehearsal", "json"},
       "a config"},
      {"inspect",
       inspect,
       "inspect [HOOK]",
       "a hook's manifest, without running it; or a list of all hooks",
       {"json"},
       nullptr},
      {"new",
       new_project,
       "new DIR --lang c|cpp|rust",
       "a working hook project, named after DIR",
       {"lang"},
       "a folder"},
      {"validate",
       validate,
       "validate HOOK",
       "the conformance suite",
       {"plugins", "without", "set"},
       "a hook's name or path"},
      {"export",
       export_trunk,
       "export RUN --to FILE",
       "the trunk of an output folder or a checkpoint, as safetensors",
       {"to", "from", "overwrite"},
       "an output folder or a checkpoint"},
  };
  return all;
}

void print(std::string_view line) { std::printf("%s\n", core::printable(line).c_str()); }

namespace {

int run(const core::Names& words, std::string& command) {
  const Arguments arguments = parse_arguments(words);
  command = arguments.command;
  if (arguments.version) {
    print(fmt::format("ssl-run {} (hook ABI {}, LibTorch {})", SSLRUN_VERSION, SSLRUN_ABI_VERSION,
                      core::libtorch_version()));
  } else if (arguments.help) {
    std::fputs(help_text(command).c_str(), stdout);
  } else {
    return std::ranges::find(commands(), command, &Command::name)->run(arguments);
  }
  return kDone;
}

int refuse(const core::Problems& problems, const std::string& command) {
  // An anchor that is used twice has its mistake twice.
  core::Names shown;
  for (const core::Problem& problem : problems) {
    std::string text = core::render(problem);
    if (std::ranges::count(shown, text) == 0) shown.push_back(std::move(text));
  }
  for (const std::string& text : shown) std::fputs(text.c_str(), stderr);
  if (command == "train" || command == "check") {
    core::tell(core::counted(std::ssize(shown), "problem") + (command == "train" ? "; nothing was trained" : ""));
  }
  return kRefused;
}

}  // namespace
}  // namespace cli

int main(int count, char** words) {
  std::string command;
  try {
    const int status = cli::run({words, words + count}, command);
    return std::fflush(stdout) == 0 || command == "train" ? status : cli::kFailed;
  } catch (const core::Refusal& refusal) {
    return cli::refuse(refusal.problems(), command);
  } catch (const core::Interrupted& signal) {
    core::tell(fmt::format("interrupted by {} during start-up; run the same command again", signal.what()));
    return cli::kSavedAfterSignal;
  } catch (const std::bad_alloc&) {
    return cli::refuse({{"there is not enough memory to start", "use a smaller batch, image size or model"}}, command);
  } catch (const std::exception& error) {
    return cli::refuse({{error.what(), "mend what that names, and run the command again"}}, command);
  }
}

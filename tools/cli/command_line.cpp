#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "core/base/python.hpp"
#include "core/base/signals.hpp"
#include "core/model/engine_library.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

const Commands& commands() {
  static const Commands all = [] {
    const std::vector<Flag> of_hooks = {
        {"plugins", "A,B", "add hooks: a name, the path of a .so or a .py, or a pack", true},
        {"without", "A,B", "drop hooks", true},
        kSetFlag};
    std::vector<Flag> of_run = of_hooks;
    of_run.insert(of_run.end(),
                  {{"out", "DIR", "the output folder (default: runs/<config name>)"},
                   kRanksFlag,
                   {"require-signed", nullptr, "refuse hooks that are neither stock nor from a signed pack"},
                   {"resume", "auto|never|PATH",
                    "go on though the config has changed, never go on, or go on from a checkpoint or s3://"},
                   {"reset-state", "HOOK", "go on without that hook's saved state", true},
                   {"overwrite", nullptr, "set an earlier run aside in previous-N"},
                   {"no-rehearsal", nullptr, "do not put the hooks through the rare events first"}});
    std::vector<Flag> of_check = of_run;
    of_check.push_back(kJsonFlag);
    std::vector<Flag> of_validate = of_hooks;
    of_validate.push_back({"coverage", nullptr, "list the lines of the hook's source that no rehearsal reaches"});
    Commands list = {{"train", train, "CONFIG [FLAGS]", "train, or go on with an unfinished run", of_run, "a config"},
                     {"check", check, "CONFIG [FLAGS]", "every check that needs no hook's code; prints the plan",
                      of_check, "a config"},
                     {"inspect",
                      inspect,
                      "[HOOK|PACK]",
                      "a manifest, without running its code; or a list of all hooks",
                      {kJsonFlag},
                      nullptr},
                     {"new",
                      new_project,
                      "DIR --lang python|c|cpp|rust|torch",
                      "a working hook project, named after DIR",
                      {{"lang", "python|c|cpp|rust|torch", "the hook's language; torch is C++ with LibTorch"}},
                      "a folder"},
                     {"validate", validate, "HOOK", "the conformance suite", of_validate, "a hook's name or path"}};
    for (const Commands& group : {model_commands(), data_commands(), pack_commands()})
      list.insert(list.end(), group.begin(), group.end());
    list.push_back(
        {"completion", completion, "bash|zsh|fish", "a script that completes these commands", {}, "a shell"});
    return list;
  }();
  return all;
}

namespace {

int run(const core::Names& words, std::string& command) {
  if (words.size() > 3 && words[1] == "__complete") {
    answer_shell(words[2], {words.begin() + 3, words.end()});
    return kDone;
  }
  const Arguments arguments = parse_arguments(words);
  command = arguments.command;
  if (arguments.asks_version()) {
    print(fmt::format("ssl-run {} (hook ABI {}, LibTorch {})", SSLRUN_VERSION, SSLRUN_ABI_VERSION,
                      core::libtorch_version()));
  } else if (arguments.has("help")) {
    std::fputs(help_text(command).c_str(), stdout);
  } else {
    return std::ranges::find(commands(), command, &Command::name)->run(arguments);
  }
  return kDone;
}

int refuse(const core::Problems& problems, const std::string& command) {
  leave_for_caller(problems);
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

int run_command_line(const core::Names& words) {
  std::string command;
  try {
    try {
      const int status = run(words, command);
      return std::fflush(stdout) == 0 || command == "train" ? status : kFailed;
    } catch (const core::NeedsPython&) {
      core::start_again_in_python(words);
    }
  } catch (const core::Refusal& refusal) {
    return refuse(refusal.problems(), command);
  } catch (const core::Interrupted& signal) {
    core::tell(fmt::format("interrupted by {} during start-up; run the same command again", signal.what()));
    return kSavedAfterSignal;
  } catch (const std::exception& error) {
    return refuse({core::problem_of(error)}, command);
  }
}

}  // namespace cli

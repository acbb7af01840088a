// The commands of ssl-run. Each gives the exit status, or throws a Refusal.
#pragma once

#include "core/startup/plan.hpp"
#include "tools/cli/output.hpp"

namespace cli {

enum ExitStatus { kDone = 0, kFailed = 1, kRefused = 2, kSavedAfterSignal = 75 };

// The command line, of whichever command.
struct Arguments {
  std::string program;   // as the user would call it again
  std::string command;   // "train" unless another is named
  core::Names subjects;  // the arguments that are no flags
  std::map<std::string, core::Names> flags;
  core::Request request;  // what the flags of a run say

  bool has(const std::string& flag) const { return flags.contains(flag); }

  // With a value, --version is a command's own flag.
  bool asks_version() const { return has("version") && one("version").empty(); }

  // These give nothing for what was left out.
  std::string subject() const { return subjects.empty() ? "" : subjects.front(); }
  std::string one(const std::string& flag) const { return has(flag) ? flags.at(flag).at(0) : ""; }
  core::Names all(const std::string& flag) const { return has(flag) ? flags.at(flag) : core::Names{}; }
};

struct Flag {
  const char* name;
  const char* value;  // null for a switch
  const char* help;
  bool repeats = false;
};

struct Command {
  std::string name;  // one word, or two as in "pack build"
  int (*run)(const Arguments&);
  const char* usage;  // what follows the name; completion reads it too, and a flag's `value`
  const char* about;
  std::vector<Flag> flags;
  const char* subject;  // what the argument is; null if it may be left out
  size_t most_subjects = 1;
};

using Commands = std::vector<Command>;

constexpr Flag kJsonFlag{"json", nullptr, "print JSON"};
constexpr Flag kSetFlag{"set", "KEY=VALUE", "override one dotted key of the config", true};
constexpr Flag kRanksFlag{"ranks", "N", "start N local ranks; under torchrun or srun their variables are used instead"};

// All of them, with training first.
const Commands& commands();
Commands data_commands();
Commands model_commands();
Commands pack_commands();

// With --help and --version.
std::vector<Flag> flags_of(const Command& command);

// All that the program does. Gives the exit status.
int run_command_line(const core::Names& words);

Arguments parse_arguments(const core::Names& words);

struct CountRange {
  int usual;
  int most;
};

// A flag's whole number, of at least 1. Gives the usual one if the flag is left out, or beside a problem.
int count_of(const Arguments& arguments, const std::string& flag, CountRange range, core::Problems& problems);

// Of one command, of a group such as "pack", or of all for "train".
std::string help_text(const std::string& name);

int train(const Arguments& arguments);
int check(const Arguments& arguments);
int inspect(const Arguments& arguments);
int new_project(const Arguments& arguments);
int validate(const Arguments& arguments);
int completion(const Arguments& arguments);

// `ssl-run __complete SHELL WORD...`, which only the completion scripts call. Bash gives its line and the end of it
// that is to be replaced; the others give the words after the program's name, the last of which is being typed.
void answer_shell(const std::string& shell, const core::Names& words);

}  // namespace cli

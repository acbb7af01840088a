// The commands of ssl-run. Each gives the exit status, or throws a Refusal.
#pragma once

#include "core/task/plan.hpp"

namespace cli {

enum ExitStatus { kDone = 0, kFailed = 1, kRefused = 2, kSavedAfterSignal = 75 };

// The command line, of whichever command.
struct Arguments {
  std::string program;  // as the user would call it again
  std::string command;  // "train" unless another is named
  std::string subject;  // the one argument that is no flag
  core::Request request;
  std::string to;
  std::string from;
  std::string lang;
  bool json = false;
  bool help = false;
  bool version = false;
};

Arguments parse_arguments(const core::Names& words);

// Of one command, or of all for "train".
std::string help_text(const std::string& command);

int train(const Arguments& arguments);
int check(const Arguments& arguments);
int inspect(const Arguments& arguments);
int export_trunk(const Arguments& arguments);
int new_project(const Arguments& arguments);
int validate(const Arguments& arguments);

struct Command {
  const char* name;
  int (*run)(const Arguments&);
  const char* usage;
  const char* about;
  core::Names flags;
  const char* subject;  // what the argument is; null if it may be left out
};

const std::vector<Command>& commands();

// One line on stdout, safe to show whatever it holds.
void print(std::string_view line);

}  // namespace cli

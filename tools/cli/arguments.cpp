#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "tools/cli/commands.hpp"

namespace cli {
namespace {

namespace po = boost::program_options;
using core::Names;

struct Flag {
  const char* name;
  const char* value;  // null for a switch
  const char* help;
  bool repeats = false;
};

constexpr Flag kFlags[] = {
    {"plugins", "A,B", "add hooks, by name or by the path of a .so", true},
    {"without", "A,B", "drop hooks", true},
    {"set", "KEY=VALUE", "override one dotted key of the config", true},
    {"out", "DIR", "the output folder (default: runs/<config name>)"},
    {"resume", "auto|never|PATH", "go on though the config has changed, never go on, or go on from a checkpoint"},
    {"reset-state", "HOOK", "go on without that hook's saved state", true},
    {"overwrite", nullptr, "set an earlier run aside in previous-N; for export, replace the file"},
    {"no-rehearsal", nullptr, "do not put the hooks through the rare events first"},
    {"json", nullptr, "check, inspect: print JSON"},
    {"lang", "c|cpp|rust", "new: the hook's language"},
    {"to", "FILE", "export: the .safetensors file to write"},
    {"from", "HOOK", "export: take the copies that this hook keeps, such as ema"},
    {"help", nullptr, "show this"},
    {"version", nullptr, "show the versions of ssl-run, its hook ABI and LibTorch"},
};

constexpr const char* kExamples = R"(
Examples:
  ssl-run configs/quickstart.yaml
  ssl-run run.yaml --plugins grad_clip,./mine.so --set optimizer.lr=1e-3 --out runs/slow
  ssl-run run.yaml --resume auto --set train.epochs=10
  ssl-run new spike --lang cpp
  ssl-run export runs/quickstart --to trunk.safetensors

Exit status: 0 done, 1 failed while running, 2 refused before the first step,
75 saved after a signal (run the same command to go on).
)";

bool takes(const Command& command, std::string_view flag) {
  return flag == "help" || flag == "version" || std::ranges::count(command.flags, flag) > 0;
}

std::vector<po::option> split(const Names& words) {
  po::options_description description;
  for (const Flag& flag : kFlags) {
    const std::string name = flag.name == std::string_view("help") ? "help,h" : flag.name;
    description.add_options()(name.c_str(), new po::untyped_value(flag.value == nullptr), flag.help);
  }
  try {
    // An abbreviation that works today could become ambiguous with the next flag.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    return po::command_line_parser(words).options(description).style(style).allow_unregistered().run().options;
  } catch (const po::error& error) {
    throw core::Refusal(core::Problem{error.what(), "see ssl-run --help"});
  }
}

// The values of each flag, and under "" the arguments that are no flags.
std::map<std::string, Names> sort_words(const Names& words, const Command& command, core::Problems& problems) {
  std::map<std::string, Names> given;
  for (const po::option& option : split(words)) {
    const std::string name = option.position_key >= 0 ? "" : option.string_key;
    const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
    if (!name.empty() && (flag == std::end(kFlags) || !takes(command, name))) {
      Names known = command.flags;
      for (std::string& each : known) each.insert(0, "--");
      const std::string word = option.original_tokens.at(0).substr(0, option.original_tokens[0].find('='));
      throw core::Refusal(core::Problem{fmt::format("{} is not a flag of {}", core::in_quotes(word), command.name),
                                        "use one of: " + core::listed(known), core::closest_note(word, known)});
    }
    const std::string value = option.value.empty() ? "" : option.value[0];
    if (!name.empty() && flag->value != nullptr && (value.empty() || value.starts_with("--"))) {
      problems.push_back({fmt::format("--{} has no value, expected {}", name, flag->value), "give it one"});
    } else if (!name.empty() && !flag->repeats && given.contains(name) && given[name][0] != value) {
      problems.push_back({fmt::format("--{} is given twice, with different values", name), "keep one of them"});
    }
    given[name].push_back(value);
  }
  return given;
}

Names split_all(const Names& lists) {
  Names items;
  for (const std::string& list : lists) std::ranges::move(core::split_commas(list), std::back_inserter(items));
  return items;
}

void check_subjects(const Command& command, const Names& subjects, core::Problems& problems) {
  const std::string usage = fmt::format("write: ssl-run {}; --help says more", command.usage);
  if (subjects.size() > 1) {
    problems.push_back({fmt::format("found the arguments {}, expected one", core::listed(subjects)),
                        takes(command, "plugins") ? "part hooks with commas, as in --plugins a,b; " + usage : usage,
                        core::closest_note(subjects[0], core::names_of(commands(), &Command::name))});
  } else if (command.subject != nullptr && (subjects.empty() || subjects[0].empty())) {
    problems.push_back({fmt::format("found no argument, expected {}", command.subject), usage});
  }
}

}  // namespace

Arguments parse_arguments(const Names& words) {
  const auto named = std::ranges::find(commands(), words.size() > 1 ? words[1] : "", &Command::name);
  const bool is_named = named != commands().end();
  const Command& command = is_named ? *named : commands().front();
  core::Problems problems;
  std::map<std::string, Names> given = sort_words({words.begin() + (is_named ? 2 : 1), words.end()}, command, problems);
  const auto one = [&](const char* flag) { return given.contains(flag) ? given[flag].at(0) : ""; };

  Arguments arguments{words.at(0),
                      command.name,
                      one(""),
                      {one("")},
                      one("to"),
                      one("from"),
                      one("lang"),
                      given.contains("json"),
                      given.contains("help"),
                      given.contains("version")};
  core::Request& request = arguments.request;
  request.out = one("out");
  request.resume = one("resume");
  request.overwrite = given.contains("overwrite");
  request.rehearse = !given.contains("no-rehearsal");
  request.plugins = split_all(given["plugins"]);
  request.without = split_all(given["without"]);
  request.reset_state = split_all(given["reset-state"]);
  request.sets = given["set"];
  request.command = words;
  if (!arguments.help && !arguments.version) check_subjects(command, given[""], problems);
  core::refuse_if_any(problems);
  return arguments;
}

std::string help_text(const std::string& name) {
  const bool is_general = name == "train";
  std::string text =
      is_general ? "Trains self-supervised image models, with hooks that are checked before the first step.\n\n" : "";
  text += "Usage:\n";
  for (const Command& command : commands()) {
    if (is_general || name == command.name) text += fmt::format("  ssl-run {:<27}{}\n", command.usage, command.about);
  }
  text += "\nFlags:\n";
  for (const Flag& flag : kFlags) {
    if (!is_general && !takes(*std::ranges::find(commands(), name, &Command::name), flag.name)) continue;
    text += fmt::format("  --{:<24}{}{}\n", fmt::format("{} {}", flag.name, flag.value != nullptr ? flag.value : ""),
                        flag.help, flag.repeats ? "; repeatable" : "");
  }
  return is_general ? text + kExamples : text;
}

}  // namespace cli

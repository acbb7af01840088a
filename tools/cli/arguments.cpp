#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "core/base/install_paths.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

namespace po = boost::program_options;
using core::Names;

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

std::string usage_of(const Command& command) {
  return command.name == "train" ? command.usage : fmt::format("{} {}", command.name, command.usage);
}

// The commands whose first word this is, if they have two.
Names group_of(const std::string& word) {
  Names names = core::names_of(commands(), &Command::name);
  std::erase_if(names, [&](const std::string& name) { return !name.starts_with(word + " "); });
  return names;
}

std::vector<po::option> split(const Names& words, const std::vector<Flag>& flags) {
  po::options_description description;
  for (const Flag& flag : flags) {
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
  const std::vector<Flag> flags = flags_of(command);
  for (const po::option& option : split(words, flags)) {
    const std::string name = option.position_key >= 0 ? "" : option.string_key;
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (!name.empty() && flag == flags.end()) {
      Names known;
      for (const Flag& each : command.flags) known.push_back(fmt::format("--{}", each.name));
      const std::string word = option.original_tokens.at(0).substr(0, option.original_tokens[0].find('='));
      throw core::Refusal(core::Problem{fmt::format("{} is not a flag of {}", core::in_quotes(word), command.name),
                                        known.empty() ? "leave it out" : "use one of: " + core::listed(known),
                                        core::closest_note(word, known)});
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
  const std::string usage = fmt::format("write: ssl-run {}; --help says more", usage_of(command));
  if (subjects.size() > 1 && command.name == "train" && core::is_name(subjects[0], "-") &&
      !core::fs::exists(subjects[0])) {
    problems.push_back({fmt::format("{} is neither a command nor a config file", core::in_quotes(subjects[0])),
                        "ssl-run --help lists the commands",
                        core::closest_note(subjects[0], core::names_of(commands(), &Command::name))});
  } else if (subjects.size() > command.most_subjects) {
    const bool takes_hooks = std::ranges::count(command.flags, std::string_view("plugins"), &Flag::name) > 0;
    const size_t most = command.most_subjects;
    const std::string expected = most > 1 ? fmt::format("at most {}", most) : most == 1 ? "one" : "none";
    problems.push_back({fmt::format("found the arguments {}, expected {}", core::listed(subjects), expected),
                        takes_hooks ? "part hooks with commas, as in --plugins a,b; " + usage : usage,
                        core::closest_note(subjects[0], core::names_of(commands(), &Command::name))});
  } else if (command.subject != nullptr && (subjects.empty() || subjects[0].empty())) {
    problems.push_back({fmt::format("found no argument, expected {}", command.subject), usage});
  }
}

// The configs that come with ssl-run can be named from any folder, as the manual names them.
core::fs::path config_named(const std::string& text) {
  const core::fs::path shipped = core::install_root() / "share/sslrun" / text;
  std::error_code absent;
  return text.starts_with("configs/") && !core::fs::exists(text, absent) && core::fs::exists(shipped, absent)
             ? shipped
             : core::fs::path(text);
}

core::Request request_of(const Arguments& arguments, core::Problems& problems) {
  return {.config = config_named(arguments.subject()),
          .plugins = split_all(arguments.all("plugins")),
          .without = split_all(arguments.all("without")),
          .sets = arguments.all("set"),
          .out = arguments.one("out"),
          .resume = arguments.one("resume"),
          .reset_state = split_all(arguments.all("reset-state")),
          .overwrite = arguments.has("overwrite"),
          .rehearse = !arguments.has("no-rehearsal"),
          .require_signed = arguments.has("require-signed"),
          .ranks = count_of(arguments, "ranks", {.usual = 1, .most = 1024}, problems)};
}

}  // namespace

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags = command.flags;
  flags.push_back({"help", nullptr, "show this"});
  if (std::ranges::count(flags, std::string_view("version"), &Flag::name) > 0) return flags;
  flags.push_back({"version", nullptr, "show the versions of ssl-run, its hook ABI and LibTorch"});
  return flags;
}

int count_of(const Arguments& arguments, const std::string& flag, CountRange range, core::Problems& problems) {
  if (!arguments.has(flag)) return range.usual;
  const double count = core::parse_number(arguments.one(flag)).value_or(0);
  if (count >= 1 && count <= range.most && count == std::floor(count)) return static_cast<int>(count);
  problems.push_back({fmt::format("--{} is {}, expected a whole number from 1 to {}", flag,
                                  core::in_quotes(arguments.one(flag)), range.most),
                      fmt::format("write it as in: --{} {}", flag, 2 * range.usual)});
  return range.usual;
}

Arguments parse_arguments(const Names& words) {
  const std::string first = words.size() > 1 ? words[1] : "";
  const std::string second = words.size() > 2 ? words[2] : "";
  const Names group = group_of(first);
  const auto named = std::ranges::find(commands(), group.empty() ? first : first + " " + second, &Command::name);
  const bool is_named = named != commands().end();
  if (!is_named && !group.empty()) {
    if (second == "--help" || second == "-h") return {words[0], first, {}, {{"help", {""}}}, {}};
    throw core::Refusal(
        core::Problem{fmt::format("{} is followed by {}, expected one of: {}", first,
                                  second.empty() ? "nothing" : core::in_quotes(second), core::listed(group)),
                      fmt::format("see ssl-run {} --help", first), core::closest_note(first + " " + second, group)});
  }
  const Command& command = is_named ? *named : commands().front();
  const ptrdiff_t name_words = is_named ? 1 + std::ranges::count(command.name, ' ') : 0;
  core::Problems problems;
  std::map<std::string, Names> given = sort_words({words.begin() + 1 + name_words, words.end()}, command, problems);
  Arguments arguments{words.at(0), command.name, given[""], given, {}};
  arguments.request = request_of(arguments, problems);
  arguments.request.command = words;
  if (!arguments.has("help") && !arguments.asks_version()) check_subjects(command, arguments.subjects, problems);
  core::refuse_if_any(problems);
  return arguments;
}

std::string help_text(const std::string& name) {
  const bool is_general = name == "train";
  std::string text =
      is_general ? "Trains self-supervised image models, with hooks that are checked before the first step.\n\n" : "";
  text += "Usage:\n";
  for (const Command& command : commands()) {
    if (is_general || name == command.name || command.name.starts_with(name + " "))
      text += fmt::format("  ssl-run {}\n      {}\n", usage_of(command), command.about);
  }
  const auto named = std::ranges::find(commands(), name, &Command::name);
  if (named == commands().end()) return text;
  text += is_general ? "\nFlags of a run; each command's --help has its own:\n" : "\nFlags:\n";
  for (const Flag& flag : flags_of(*named)) {
    text += fmt::format("  --{:<23} {}{}\n", fmt::format("{} {}", flag.name, flag.value != nullptr ? flag.value : ""),
                        flag.help, flag.repeats ? "; repeatable" : "");
  }
  return is_general ? text + kExamples : text;
}

}  // namespace cli

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <sstream>

#include "core/base/install_paths.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

namespace fs = std::filesystem;
using Words = std::map<std::string, std::string>;

[[noreturn]] void refuse(std::string text, std::string fix) {
  throw core::Refusal(core::Problem{std::move(text), std::move(fix)});
}

// The name becomes an identifier, a build target and a crate, so it must be free as each of them.
bool is_taken(const std::string& name) {
  std::istringstream words(
      "all alloc clean core help host install package self sslrun std test "
      "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if "
      "impl in let loop macro match mod move mut override priv pub ref return static struct super trait true try type "
      "typeof unsafe unsized use virtual where while yield");
  return std::find(std::istream_iterator<std::string>(words), {}, name) != std::istream_iterator<std::string>();
}

Words words_for(const fs::path& folder) {
  std::string snake;
  std::string camel;
  for (const char letter : folder.filename().string()) {
    const auto code = static_cast<unsigned char>(letter);
    const bool starts_word = snake.empty() || snake.back() == '_';
    if (std::isalnum(code) != 0) {
      camel += starts_word ? static_cast<char>(std::toupper(code)) : letter;
      snake += static_cast<char>(std::tolower(code));
    } else if (!starts_word) {
      snake += '_';
    }
  }
  if (snake.ends_with('_')) snake.pop_back();
  if (!core::is_name(snake) || std::isdigit(static_cast<unsigned char>(snake[0])) != 0 || is_taken(snake)) {
    refuse(fmt::format(
               "the folder is named {}, expected a name of up to 64 characters that starts with a letter, and is no "
               "keyword or build target",
               core::in_quotes(folder.filename().string())),
           "name it after what the hook does, as in: ssl-run new loss_spike --lang cpp");
  }
  const std::string sdk = core::install_root();
  if (sdk.find_first_of("\"'\\$;\n") != std::string::npos) {
    refuse(fmt::format("ssl-run lies in {}, which cannot be written into a build file", core::in_quotes(sdk)),
           "move it to a path without quotes, backslashes, $ or ;");
  }
  const fs::path package = core::python_package_folder();
  return {{"@name@", snake}, {"@Name@", camel}, {"@sdk@", sdk}, {"@python@", package}};
}

std::string fill_in(std::string_view text, const Words& words) {
  std::string filled;
  while (!text.empty()) {
    const auto word = std::ranges::find_if(words, [&](const auto& each) { return text.starts_with(each.first); });
    filled += word != words.end() ? std::string_view(word->second) : text.substr(0, 1);
    text.remove_prefix(word != words.end() ? word->first.size() : 1);
  }
  return filled;
}

void print_first_commands(const fs::path& readme) {
  std::istringstream lines(core::read_file(readme, 1 << 20));
  bool is_fenced = false;
  bool has_begun = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_fenced = !is_fenced;
    } else if (is_fenced || line.starts_with("    ")) {
      print("  " + line.substr(is_fenced ? 0 : 4));
      has_begun = true;
    } else if (has_begun) {
      return;
    }
  }
}

}  // namespace

int new_project(const Arguments& arguments) {
  const core::Names languages = {"python", "c", "cpp", "rust", "torch"};
  if (std::ranges::count(languages, arguments.one("lang")) == 0) {
    refuse(fmt::format("--lang is {}, expected python, c, cpp, rust or torch",
                       arguments.one("lang").empty() ? "missing" : core::in_quotes(arguments.one("lang"))),
           "write it as in: ssl-run new loss_spike --lang cpp");
  }
  const fs::path folder = core::resolve_path(arguments.subject(), {});
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    refuse(fmt::format("{} exists, and is not an empty folder", core::shown(folder)), "name a new one");
  }
  const Words words = words_for(folder);
  const fs::path source = core::install_root() / "share/sslrun/templates" / arguments.one("lang");
  for (const fs::path& file : fs::recursive_directory_iterator(source)) {
    if (fs::is_directory(file)) continue;
    fs::path target = folder / fill_in(file.lexically_relative(source).string(), words);
    if (target.filename() == "gitignore") target.replace_filename(".gitignore");
    core::make_folder(target.parent_path());
    core::write_file(target, {fill_in(core::read_file(file, 1 << 20), words)});
  }
  print(fmt::format("made the hook {} in {}; to build, test and use it:", words.at("@name@"), core::shown(folder)));
  print("  cd " + core::shell_word(core::shown(folder)));
  print_first_commands(folder / "README.md");
  return kDone;
}

}  // namespace cli

// The scripts that shells load, and the answers that those scripts ask for.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/completion/candidates.hpp"

namespace cli {
namespace {

using core::Names;

// A line of bash with its quotes taken off, and nothing in it expanded.
struct Line {
  Names words{""};
  char open_quote = 0;
};

Line read_line(std::string_view text) {
  Line line;
  char& quote = line.open_quote;
  bool is_in_word = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n')) {
      if (std::exchange(is_in_word, false)) line.words.emplace_back();
      continue;
    }
    const std::string_view next = text.substr(i + 1, 1);
    if (letter == '\\' && (quote == 0 || (quote == '"' && next.find_first_of("$`\"\\") == 0))) {
      ++i;
      if (next == "\n") continue;
      line.words.back() += next;
    } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      line.words.back() += letter;
    }
    is_in_word = true;
  }
  return line;
}

// So that bash reads it back as this text, after the quote that is open.
std::string escaped(std::string_view text, char open_quote) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const auto is_among = [&](std::string_view letters) { return letters.find(letter) != std::string_view::npos; };
    const bool is_home = text.substr(i).starts_with("~/");
    if (open_quote != 0 && (letter == open_quote || letter == '!')) {
      result += {open_quote, '\\', letter, open_quote};
      continue;
    }
    if (open_quote == '"' ? is_among("$`\\") : open_quote == 0 && !is_home && is_among(" !\"#$&'()*;<>?[\\]^`{|}~"))
      result += '\\';
    result += letter;
  }
  // Bash closes the quote itself, unless the line seems to end in one already.
  if (open_quote != 0 && result.ends_with(open_quote)) result += open_quote;
  return result;
}

// Bash replaces only `tail`, since its words also end at = and : and start after an open quote.
void answer_bash(std::string_view typed, std::string_view tail) {
  if (!typed.ends_with(tail)) return;
  const Names words = read_line(typed).words;
  const Line kept = read_line(typed.substr(0, typed.size() - tail.size()));
  if (words.size() < 2 || kept.words.size() != words.size()) return;
  for (const std::string& word : candidates({words.begin() + 1, words.end() - 1}, words.back()))
    print(escaped(std::string_view(word).substr(kept.words.back().size()), kept.open_quote));
}

}  // namespace

int completion(const Arguments& arguments) {
  const std::map<std::string, std::string> scripts = {{"bash", "share/bash-completion/completions/ssl-run"},
                                                      {"fish", "share/fish/vendor_completions.d/ssl-run.fish"},
                                                      {"zsh", "share/zsh/site-functions/_ssl-run"}};
  const std::string shell = arguments.subject();
  if (!scripts.contains(shell)) {
    throw core::Refusal(core::Problem{
        fmt::format("the shell is {}, expected bash, zsh or fish", core::in_quotes(shell)),
        "write it as in: source <(ssl-run completion bash)", core::closest_note(shell, core::keys_of(scripts))});
  }
  std::fputs(core::read_file(core::install_root() / scripts.at(shell), 1 << 20).c_str(), stdout);
  return kDone;
}

void answer_shell(const std::string& shell, const Names& words) {
  if (shell == "bash") return answer_bash(words.front(), words.back());
  const size_t kept = shell == "zsh" ? words.back().find_last_of("/=,") + 1 : 0;
  for (const std::string& word : candidates({words.begin(), words.end() - 1}, words.back())) print(word.substr(kept));
}

}  // namespace cli

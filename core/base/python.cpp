#include "core/base/python.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/install_paths.hpp"
#include "core/base/program.hpp"

namespace core {
namespace {

PythonCalls interpreter{};

// The working folder is taken off the path, so that no file there can pass for a module of the standard library.
constexpr const char* kFirstLines =
    "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; "
    "from sslrun._host.entry import main; del sys.path[0]; main()";

Names python_command(const char* role) {
  const char* chosen = std::getenv("SSLRUN_PYTHON");
  return {chosen != nullptr && *chosen != '\0' ? chosen : "python3", "-c", kFirstLines, python_package_folder(), role};
}

[[noreturn]] void refuse_interpreter(const std::string& python) {
  throw Refusal(Problem{fmt::format("a part of this run is in Python, and {} does not run", in_quotes(python)),
                        "set SSLRUN_PYTHON to a Python of version 3.10 or later"});
}

std::string ask_another_process(const std::string& request) {
  Names words = python_command("ask");
  words.push_back(request);
  std::string output;
  if (run_program(words, [&](std::string_view part) { output += part; }) != 0) refuse_interpreter(words[0]);
  return output.substr(output.rfind('\n') + 1);
}

}  // namespace

void set_python(const PythonCalls& calls) { interpreter = calls; }

bool runs_in_python() { return interpreter.ask != nullptr; }

void require_python() {
  if (!runs_in_python()) throw NeedsPython();
}

void start_again_in_python(const Names& words) {
  Names command = python_command("host");
  command.insert(command.end(), words.begin(), words.end());
  std::vector<char*> pointers(command.size() + 1);
  std::ranges::transform(command, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  refuse_interpreter(command[0]);
}

Problems problems_in(const Json& list) {
  Problems problems;
  for (const Json& each : list) problems.push_back({each.at("text"), each.at("fix"), each.at("notes")});
  return problems;
}

Json ask_python(const Json& request) {
  const std::string text = request.dump(-1, ' ', false, Json::error_handler_t::replace);
  Json answer = parse_json(runs_in_python() ? interpreter.ask(text.c_str()) : ask_another_process(text));
  refuse_if_any(problems_in(answer.value("problems", Json::array())));
  return answer;
}

pid_t fork_process() { return runs_in_python() ? interpreter.fork() : fork(); }

}  // namespace core

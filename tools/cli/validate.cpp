#include <fmt/format.h>

#include "core/rehearsal/validate.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

int validate(const Arguments& arguments) {
  int64_t failed = 0;
  int64_t left_out = 0;
  const auto report = [&](const core::Verdict& verdict) {
    const char* mark = verdict.warnings.empty() ? "ok" : "warn";
    if (!verdict.problems.empty()) mark = "FAILED";
    print(fmt::format("{:<7} {:<17} {}", verdict.was_made ? mark : "not run", verdict.check, verdict.remark));
    for (const std::string& line : verdict.listing) print("  " + core::printable(line));
    std::fflush(stdout);
    for (const std::string& warning : verdict.warnings) core::tell("warning: " + warning);
    for (const core::Problem& problem : verdict.problems) std::fputs(core::render(problem).c_str(), stderr);
    failed += verdict.problems.empty() ? 0 : 1;
    left_out += verdict.was_made ? 0 : 1;
  };
  core::validate(arguments.subject(), arguments.request, report, arguments.has("coverage"));
  print(failed > 0     ? core::counted(failed, "check") + " failed"
        : left_out > 0 ? "passed, with " + core::counted(left_out, "check") + " not run"
                       : "passed");
  return failed > 0 ? kRefused : kDone;
}

}  // namespace cli

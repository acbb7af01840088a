#include "tools/cli/output.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "tools/cli/commands.hpp"

namespace cli {

namespace fs = core::fs;
using core::Json;

void print(std::string_view line) { std::printf("%s\n", core::printable(line).c_str()); }

void print_json(const Json& json) { std::fputs(core::printable_json(core::to_text(json)).c_str(), stdout); }

Json with_verdict(Json facts, const core::Problems& problems) {
  facts["ok"] = problems.empty();
  Json& all = facts["problems"] = Json::array();
  for (const core::Problem& each : problems)
    all.push_back({{"text", each.text}, {"notes", each.notes}, {"fix", each.fix}});
  return facts;
}

void leave_for_caller(const core::Problems& problems) {
  if (const char* file = std::getenv("SSLRUN_PROBLEMS"))
    std::ofstream(file) << core::to_text(with_verdict({}, problems));
}

void check_free(const Arguments& arguments, const fs::path& file, FileKind kind, core::Problems& problems) {
  std::error_code unreadable;
  const bool exists = fs::exists(file, unreadable);
  if (exists &&
      !(fs::is_regular_file(file, unreadable) && core::MappedFile(file).bytes().starts_with(kind.signature))) {
    problems.push_back({fmt::format("--to: {} exists, and is not {}", core::shown(file), kind.name),
                        "name another file, or remove that one"});
  } else if (exists && !arguments.has("overwrite")) {
    problems.push_back(
        {fmt::format("--to: {} exists already", core::shown(file)), "name another file, or add --overwrite"});
  } else if (const std::string why = core::why_unwritable(file.parent_path()); !why.empty()) {
    problems.push_back({"--to: " + why, "name a file in another folder"});
  }
}

fs::path output_file(const Arguments& arguments, FileKind kind, core::Problems& problems) {
  if (!arguments.has("to")) {
    problems.push_back({fmt::format("--to is missing, expected the path of {}", kind.name), "add it"});
    return {};
  }
  const fs::path file = core::resolve_path(arguments.one("to"), {});
  check_free(arguments, file, kind, problems);
  return file;
}

}  // namespace cli

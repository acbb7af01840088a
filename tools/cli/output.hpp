// Where the results of commands go: stdout, and the file that --to names.
#pragma once

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/problems.hpp"

namespace cli {

struct Arguments;

// One line, safe to show whatever it holds.
void print(std::string_view line);

void print_json(const core::Json& json);

// The facts, with `ok` and `problems`.
core::Json with_verdict(core::Json facts, const core::Problems& problems);

// Writes them as JSON to the file that SSLRUN_PROBLEMS names, if it is set. sslrun.train makes exceptions of them.
void leave_for_caller(const core::Problems& problems);

struct FileKind {
  std::string_view name;         // such as "a PNG file"
  std::string_view signature{};  // what each starts with
};

// Adds a problem if the file cannot be written, or is there and either of another kind or without --overwrite.
void check_free(const Arguments& arguments, const core::fs::path& file, FileKind kind, core::Problems& problems);

// What --to names, checked so. Empty, with a problem, if the flag is missing.
core::fs::path output_file(const Arguments& arguments, FileKind kind, core::Problems& problems);

}  // namespace cli

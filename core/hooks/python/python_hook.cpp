#include "core/hooks/python/python_hook.hpp"

#include <fmt/format.h>

#include <bit>

#include "core/base/python.hpp"

namespace core {
namespace {

constexpr size_t kMaxPythonBytes = 16 << 20;

}  // namespace

HookFile read_python_hook(const fs::path& path, std::string_view source, const std::string& wanted,
                          const std::string& subject) {
  if (source.size() > kMaxPythonBytes) {
    throw Refusal(Problem{fmt::format("{} is past the limit of {} MiB", subject, kMaxPythonBytes >> 20),
                          "move its data into a file that an option names"});
  }
  // A pack's bytes are in no file.
  const ScratchFolder scratch;
  write_file(scratch.path() / "source", {source});
  const Json answer =
      ask_python({{"do", "read_hook"}, {"source", scratch.path() / "source"}, {"path", path}, {"wanted", wanted}});
  HookFile file{path, false, answer.at("manifest"), {}};
  file.manifest = parse_manifest(file.manifest_text, subject);
  file.python = {answer.at("class"), !wanted.empty(), problems_in(answer.at("lacking")), answer.at("libraries")};
  return file;
}

const sslrun_hook* load_python_hook(const HookFile& file) {
  const Json answer = ask_python({{"do", "load_hook"},
                                  {"source", file.code()},
                                  {"path", file.path},
                                  {"digest", file.digest},
                                  {"name", file.python.value().name},
                                  {"manifest", file.manifest_text},
                                  {"has_neighbours", !file.packing && !file.is_stock}});
  return std::bit_cast<const sslrun_hook*>(answer.at("table").get<uintptr_t>());
}

}  // namespace core

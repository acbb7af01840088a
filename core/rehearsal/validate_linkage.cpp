#include "core/rehearsal/validate_linkage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/native/elf.hpp"

namespace core {
namespace {

Verdict judge_exports(const HookFile& file, Names exported) {
  const Names harmless = {"sslrun_hook_entry", "_init", "_fini", "_end", "_edata", "__bss_start"};
  std::erase_if(exported, [&](const std::string& symbol) { return std::ranges::count(harmless, symbol) > 0; });
  if (exported.empty()) return {"exported symbols", "only sslrun_hook_entry"};
  return {
      "exported symbols",
      counted(std::ssize(exported), "stray symbol"),
      {{fmt::format("{} exports {}, expected only sslrun_hook_entry", shown(file.path), listed(exported, 4)),
        "build it with sslrun_add_hook, or with the flags of pkg-config --libs sslrun; what it exports can be bound to "
        "another library's copy"}}};
}

Verdict judge_libraries(const HookFile& file, const Linkage& linkage) {
  const Names everywhere = {"libc.",     "libm.",      "libdl.", "librt.",  "libpthread.",
                            "libgcc_s.", "libstdc++.", "libz.",  "ld-linux"};
  Verdict verdict{"libraries", listed(linkage.libraries)};
  for (const char* prefix : {"GLIBC_", "GLIBCXX_"}) {
    if (const std::string version = linkage.newest(prefix); !version.empty())
      verdict.remark += fmt::format("; needs {}{}", prefix, version);
  }
  for (const std::string& library : linkage.libraries) {
    const bool is_torch = library.starts_with("libtorch") || library.starts_with("libc10");
    if (is_torch && file.manifest.libtorch.empty()) {
      verdict.problems.push_back(
          {fmt::format("{} links {}, and its manifest names no LibTorch version", shown(file.path), library),
           "include sslrun/torch.hpp before SSLRUN_HOOK"});
    } else if (library.starts_with("libsslrun_testing")) {
      verdict.problems.push_back(
          {fmt::format("{} links the stand-in host", shown(file.path)), "link that only into tests"});
    } else if (!is_torch &&
               std::ranges::none_of(everywhere, [&](const std::string& start) { return library.starts_with(start); })) {
      verdict.warnings.push_back(fmt::format("every machine that runs it must have {}", library));
    }
  }
  return verdict;
}

}  // namespace

std::vector<Verdict> judge_linkage(const HookFile& file) {
  if (file.python) return {{"libraries", listed(file.python->libraries)}};
  const Linkage linkage = read_linkage(MappedFile(file.code()).bytes(), "hook file " + shown(file.path));
  return {judge_exports(file, linkage.exported), judge_libraries(file, linkage)};
}

}  // namespace core

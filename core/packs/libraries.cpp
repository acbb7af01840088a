#include "core/packs/libraries.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core::packs {
namespace {

// Whole names, since a neighbour can be given any name that starts like one of these.
constexpr const char* kBesideLibc[] = {
    "libc.so.6",    "libm.so.6",     "libmvec.so.1",   "libdl.so.2", "librt.so.1",           "libpthread.so.0",
    "libutil.so.1", "libgcc_s.so.1", "libstdc++.so.6", "libz.so.1",  "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"};
constexpr const char* kBesideLibTorch[] = {"libtorch_cpu.so", "libtorch.so", "libtorch_cuda.so", "libc10.so",
                                           "libc10_cuda.so"};

}  // namespace

std::vector<SystemLibrary> system_libraries(const Linkage& linkage, const Manifest& manifest,
                                            const std::string& subject) {
  std::vector<SystemLibrary> libraries;
  Problems problems;
  for (const std::string& name : linkage.libraries) {
    if (std::ranges::count(kBesideLibc, name) > 0) {
      libraries.push_back({name, kBesideLibc[0]});
    } else if (!manifest.libtorch.empty() && std::ranges::count(kBesideLibTorch, name) > 0) {
      libraries.push_back({name, kBesideLibTorch[0]});
    } else {
      problems.push_back({fmt::format("{} needs {}, which no signature covers; expected only the C and C++ runtimes, "
                                      "zlib and LibTorch",
                                      subject, in_quotes(name)),
                          "link that library into the hook statically"});
    }
  }
  for (const std::string& name : linkage.stand_ins) {
    problems.push_back(
        {fmt::format("{} names {} as a filter or an auditor, which no signature covers", subject, in_quotes(name)),
         "link it without --filter, --auxiliary, --audit and --depaudit"});
  }
  refuse_if_any(problems);
  return libraries;
}

}  // namespace core::packs

#include "core/base/memory_limit.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>

#include "core/base/files.hpp"

namespace core {
namespace {

// The tightest of its own cgroup and those above it, in version 1 or 2. A file that says "max" sets none.
int64_t cgroup_limit() {
  int64_t least = INT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    fs::path folder = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (const fs::path& part : fs::path("." + line.substr(line.find(":/") + 1))) {
      std::ifstream file((folder /= part) / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      if (int64_t limit = 0; file >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

}  // namespace

bool can_allocate(int64_t bytes) {
  struct sysinfo machine{};
  sysinfo(&machine);
  const auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  const auto swap = static_cast<int64_t>(machine.totalswap * machine.mem_unit);
  if (bytes > std::min(memory, cgroup_limit()) + swap) return false;
  // Pages that are never touched cost nothing, and still count towards an rlimit.
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, size) == 0;
}

}  // namespace core

#include "core/ranks/rank_info.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

#include "core/base/problems.hpp"
#include "core/base/text.hpp"
#include "core/ranks/environment.hpp"
#include "core/ranks/slurm.hpp"

namespace core {
namespace {

constexpr int kMostRanks = 1 << 16;
constexpr int kMostPort = 65535;

class Variables {
 public:
  // `fallback` stands in for one that is not set, unless it is negative.
  int number(const char* name, int least, int most, int fallback = -1) {
    const std::string text = launcher_variable(name);
    if (text.empty() && fallback >= 0) return fallback;
    int value = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
    if (end == text.data() + text.size() && value >= least && value <= most) return value;
    complain(name, fmt::format("a whole number from {} to {}", least, most));
    return least;
  }

  std::string text(const char* name) {
    if (launcher_variable(name).empty()) complain(name, "a host's name");
    return launcher_variable(name);
  }

  Problems problems;

 private:
  void complain(const char* name, const std::string& expected) {
    problems.push_back(
        {fmt::format("the variable {} is {}, expected {}", name,
                     launcher_variable(name).empty() ? "not set" : in_quotes(launcher_variable(name)), expected),
         "start the job with torchrun --no-python or srun, or unset WORLD_SIZE and use --ranks"});
  }
};

RankInfo from_torchrun(Variables& read, int size) {
  RankInfo info{.rank = read.number("RANK", 0, size - 1), .size = size};
  info.local_rank = read.number("LOCAL_RANK", 0, size - 1, 0);
  info.local_size = read.number("LOCAL_WORLD_SIZE", 1, size, 1);
  info.host = read.text("MASTER_ADDR");
  info.port = read.number("MASTER_PORT", 1, kMostPort);
  info.store_is_given = launcher_variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  info.job = "run/" + launcher_variable("TORCHELASTIC_RUN_ID");
  return info;
}

// `counts` is as in "4(x2),3".
int tasks_on_node(const std::string& counts, int node) {
  for (const std::string& item : split_commas(counts)) {
    int tasks = 1;
    int nodes = 1;
    const char* end = item.data() + item.size();
    if (const char* rest = std::from_chars(item.data(), end, tasks).ptr; end - rest > 2)
      std::from_chars(rest + 2, end, nodes);
    node -= nodes;
    if (node < 0) return std::max(tasks, 1);
  }
  return 1;
}

RankInfo from_slurm(Variables& read, int size) {
  RankInfo info{.rank = read.number("SLURM_PROCID", 0, size - 1), .size = size};
  info.local_rank = read.number("SLURM_LOCALID", 0, size - 1);
  info.local_size =
      tasks_on_node(launcher_variable("SLURM_STEP_TASKS_PER_NODE"), read.number("SLURM_NODEID", 0, size - 1, 0));
  info.host = launcher_variable("MASTER_ADDR");
  if (info.host.empty())
    info.host = info.local_size == size ? "127.0.0.1" : first_host(read.text("SLURM_STEP_NODELIST"));
  // Jobs that share a node get different ports, all below those that the kernel hands out.
  const uint64_t step = (std::strtoull(launcher_variable("SLURM_JOB_ID").c_str(), nullptr, 10) * 7) +
                        std::strtoull(launcher_variable("SLURM_STEP_ID").c_str(), nullptr, 10);
  info.port = read.number("MASTER_PORT", 1, kMostPort, static_cast<int>(20000 + (step % 9000)));
  info.job = launcher_variable("SLURM_JOB_ID") + "/" + launcher_variable("SLURM_STEP_ID");
  return info;
}

}  // namespace

// A batch script has SLURM_NTASKS and SLURM_PROCID too, though it is one process. Only a step has SLURM_STEP_NUM_TASKS.
RankInfo find_rank_info(int ranks) {
  Variables read;
  const bool by_torchrun = !launcher_variable("WORLD_SIZE").empty();
  const int size = read.number(by_torchrun ? "WORLD_SIZE" : "SLURM_STEP_NUM_TASKS", 1, kMostRanks, 1);
  RankInfo info{.size = ranks, .local_size = ranks};
  if (size > 1 && by_torchrun) info = from_torchrun(read, size);
  if (size > 1 && !by_torchrun && !is_typed_into_srun_shell()) info = from_slurm(read, size);
  refuse_if_any(read.problems);
  return info;
}

std::string first_host(const std::string& list) {
  std::string host;
  for (size_t at = 0; at < list.size() && list[at] != ','; ++at) {
    if (list[at] != '[') {
      host += list[at];
      continue;
    }
    host += list.substr(at + 1, list.find_first_of(",-]", at) - at - 1);
    at = std::min(list.find(']', at), list.size());
  }
  return host;
}

}  // namespace core

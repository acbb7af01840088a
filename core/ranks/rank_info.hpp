// Which rank a process is, by the variables of torchrun or srun.
#pragma once

#include <string>

namespace core {

// Where a process stands in its job.
struct RankInfo {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  std::string host{};  // of the store at which the ranks meet
  int port = 0;
  bool store_is_given = false;  // by a launcher; otherwise rank 0 opens it
  std::string job{};            // tells this attempt's keys from those of earlier ones

  // The ranks are this process's to start.
  bool is_to_launch() const { return size > 1 && host.empty(); }
};

// `ranks` is what --ranks says, and counts unless a launcher has started several. Refuses variables that make no sense.
RankInfo find_rank_info(int ranks);

// "node07" of Slurm's "node[07-09,12],other".
std::string first_host(const std::string& list);

}  // namespace core

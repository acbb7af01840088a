#include "core/ranks/distributed_world.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace core {
namespace {

// Nearly every exchange fits in one of these. Its size is fixed, so that ranks which are not doing the same thing still
// meet, and find that out.
struct Cell {
  uint64_t length = 0;
  std::array<char, 248> what{};
  std::array<char, 256> bytes{};
};

template <class T>
std::span<char> bytes_of(std::span<T> items) {
  return {reinterpret_cast<char*>(items.data()), items.size_bytes()};
}

// A broken group's threads may wait for ever, and so would whoever joined them. It stays until the process ends.
void leak(std::unique_ptr<Communicator> communicator) {
  static auto& abandoned = *new std::vector<std::unique_ptr<Communicator>>;
  abandoned.push_back(std::move(communicator));
}

}  // namespace

DistributedWorld::DistributedWorld(const Network& network, const RankInfo& info, const std::string& name,
                                   const std::string& address, double timeout, WatchdogCallbacks callbacks)
    : watchdog_(network.connect(info, prefix_of(info), timeout), info, name, timeout, std::move(callbacks)),
      communicator_(network.join(info, prefix_of(info) + "/" + name, address, timeout, watchdog_)) {
  rank = info.rank;
  size = info.size;
  local_rank = info.local_rank;
}

DistributedWorld::~DistributedWorld() {
  if (why_broken().empty()) return;
  communicator_->abandon();
  leak(std::move(communicator_));
}

Names DistributedWorld::all_gather(std::string_view what, std::string mine) {
  if (has_given_up_) return {std::move(mine)};
  watchdog_.check();
  Cell cell{mine.size()};
  what.copy(cell.what.data(), cell.what.size() - 1);
  mine.copy(cell.bytes.data(), cell.bytes.size());
  std::vector<Cell> cells(size);
  communicator_->all_gather(bytes_of(std::span(&cell, 1)), bytes_of(std::span(cells)));
  if (std::ranges::any_of(cells, [&](const Cell& each) { return each.what != cell.what; })) {
    Names doings;
    for (const Cell& each : cells) doings.emplace_back(each.what.data());
    fail_on_mismatch(doings);
  }

  Names all;
  const size_t longest = std::ranges::max(cells, {}, &Cell::length).length;
  if (longest <= cell.bytes.size()) {
    for (const Cell& each : cells) all.emplace_back(each.bytes.data(), each.length);
    return all;
  }
  mine.resize(longest);
  std::string joined(longest * cells.size(), '\0');
  communicator_->all_gather(mine, joined);
  for (const Cell& each : cells) all.push_back(joined.substr(all.size() * longest, each.length));
  return all;
}

void DistributedWorld::fail_on_mismatch(const Names& doings) {
  const auto other = std::ranges::find_if(doings, [&](const std::string& each) { return each != doings[0]; });
  watchdog_.give_up(
      fmt::format("the ranks have parted ways: rank 0 is at {}, and rank {} at {}; a method that needs all "
                  "ranks must be called by all, at the same point",
                  doings[0], other - doings.begin(), *other));
  throw RankFailure(watchdog_.verdict());
}

void DistributedWorld::note_progress() {
  if (!has_given_up_) watchdog_.check();
  watchdog_.note_progress();
}

void DistributedWorld::give_up(const std::string& reason) {
  has_given_up_ = true;
  watchdog_.give_up(fmt::format("on rank {}: {}", rank, reason));
  communicator_->abandon();
}

std::string DistributedWorld::why_broken() const { return watchdog_.verdict(); }

}  // namespace core

#include "core/ranks/crew.hpp"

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
void abandon(std::unique_ptr<Group> group) {
  static auto& abandoned = *new std::vector<std::unique_ptr<Group>>;
  abandoned.push_back(std::move(group));
}

}  // namespace

Crew::Crew(const Network& network, const Place& place, const std::string& name, const std::string& address,
           double timeout, Witness witness)
    : watch_(network.connect(place, prefix_of(place), timeout), place, name, timeout, std::move(witness)),
      group_(network.join(place, prefix_of(place) + "/" + name, address, timeout, watch_)) {
  rank = place.rank;
  size = place.size;
  local_rank = place.local_rank;
}

Crew::~Crew() {
  if (!why_broken().empty()) abandon(std::move(group_));
}

Names Crew::exchange(std::string_view what, std::string mine) {
  if (has_given_up_) return {std::move(mine)};
  watch_.check();
  Cell cell{mine.size()};
  what.copy(cell.what.data(), cell.what.size() - 1);
  mine.copy(cell.bytes.data(), cell.bytes.size());
  std::vector<Cell> cells(size);
  group_->gather(bytes_of(std::span(&cell, 1)), bytes_of(std::span(cells)));
  if (std::ranges::any_of(cells, [&](const Cell& each) { return each.what != cell.what; })) {
    Names doings;
    for (const Cell& each : cells) doings.emplace_back(each.what.data());
    part_ways(doings);
  }

  Names all;
  const size_t longest = std::ranges::max(cells, {}, &Cell::length).length;
  if (longest <= cell.bytes.size()) {
    for (const Cell& each : cells) all.emplace_back(each.bytes.data(), each.length);
    return all;
  }
  mine.resize(longest);
  std::string joined(longest * cells.size(), '\0');
  group_->gather(mine, joined);
  for (const Cell& each : cells) all.push_back(joined.substr(all.size() * longest, each.length));
  return all;
}

void Crew::part_ways(const Names& doings) {
  const auto other = std::ranges::find_if(doings, [&](const std::string& each) { return each != doings[0]; });
  watch_.give_up(
      fmt::format("the ranks have parted ways: rank 0 is at {}, and rank {} at {}; a method that needs all "
                  "ranks must be called by all, at the same point",
                  doings[0], other - doings.begin(), *other));
  throw TeamBroken(watch_.verdict());
}

void Crew::note_progress() {
  if (!has_given_up_) watch_.check();
  watch_.note_progress();
}

void Crew::give_up(const std::string& reason) {
  has_given_up_ = true;
  watch_.give_up(fmt::format("on rank {}: {}", rank, reason));
}

std::string Crew::why_broken() const { return watch_.verdict(); }

}  // namespace core

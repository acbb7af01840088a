#include "core/train/votes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

namespace core {
namespace {

constexpr char kBetween = '\0';

Names fields_of(const std::string& message) {
  Names fields;
  std::istringstream stream(message);
  for (std::string field; std::getline(stream, field, kBetween);) fields.push_back(field);
  return fields;
}

}  // namespace

Votes::Votes(RunState& state, World& world, Runtime& runtime, RankLog& log)
    : run_(state.run),
      world_(world),
      runtime_(runtime),
      log_(log),
      reasons_{&state.position.skip,    &state.position.rewind, &state.position.stop, &interrupt_, &fail_,
               &state.position.evaluate} {}

void Votes::cast(Vote vote, std::string reason) {
  if (!has(vote)) *reasons_.at(static_cast<size_t>(vote)) = std::move(reason);
}

bool Votes::cast_for_caller(Vote vote, std::string_view reason) {
  if (!counts_hooks_()) return false;
  cast(vote, runtime_.from_caller(reason));
  return true;
}

void Votes::settle(Event after) {
  if (world_.size == 1) return;
  std::string what = at_step(world_, fmt::format("the end of {}", name_of(after)), run_.step);
  if (const std::set<std::string> calls = runtime_.take_collective_calls(); !calls.empty())
    what += fmt::format(" after {}", fmt::join(calls, " and "));
  Names lines = log_.take_unsent();
  const Names all = world_.all_gather(what, encode(lines));
  if (std::ssize(all) != world_.size) return;
  for (std::string* reason : reasons_) reason->clear();
  for (size_t rank = 0; rank < all.size(); ++rank) merge(all[rank], rank, lines);
}

std::string Votes::encode(const Names& lines) const {
  std::string message;
  for (const std::string* reason : reasons_) (message += *reason) += kBetween;
  message += fmt::format("{}{}{}{}", wants_save_ ? "save" : "", kBetween, fmt::join(labels_, ","), kBetween);
  for (const std::string& line : lines) (message += line) += kBetween;
  return message;
}

void Votes::merge(const std::string& message, size_t rank, Names& printed) {
  const Names fields = fields_of(message);
  auto field = fields.begin();
  for (std::string* reason : reasons_) {
    const std::string& theirs = *field++;
    if (reason->empty() && !theirs.empty()) *reason = rank == 0 ? theirs : fmt::format("{}, on rank {}", theirs, rank);
  }
  wants_save_ |= !(field++)->empty();
  for (const std::string& label : split_commas(*field++)) {
    if (std::ranges::count(labels_, label) == 0) labels_.push_back(label);
  }
  for (; world_.is_first() && field != fields.end(); ++field) {
    if (std::ranges::count(printed, *field) == 0) tell(fmt::format("rank {}: {}", rank, printed.emplace_back(*field)));
  }
}

}  // namespace core

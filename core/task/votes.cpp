#include "core/task/votes.hpp"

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

std::string at_step(const Session& session, std::string_view what) {
  return session.team.size == 1 ? "" : fmt::format("{} of step {}", what, session.run.step);
}

void settle_votes(Session& session, Event after) {
  if (session.team.size == 1) return;
  Votes& votes = session.votes;
  Position& position = session.position;
  const std::array reasons = {&position.skip, &position.rewind, &position.stop, &votes.interrupt, &votes.fail};
  std::string mine;
  for (const std::string* reason : reasons) (mine += *reason) += kBetween;
  mine += fmt::format("{}{}{}{}", votes.save ? "save" : "", kBetween, fmt::join(votes.labels, ","), kBetween);
  for (const std::string& line : votes.said) (mine += line) += kBetween;

  std::string what = at_step(session, fmt::format("the end of {}", name_of(after)));
  if (const std::set<std::string> calls = session.runtime.take_joint_calls(); !calls.empty())
    what += fmt::format(" after {}", fmt::join(calls, " and "));
  const Names all = session.team.exchange(what, mine);
  Names shown = std::exchange(votes.said, {});
  if (std::ssize(all) != session.team.size) return;
  for (std::string* reason : reasons) reason->clear();
  for (size_t rank = 0; rank < all.size(); ++rank) {
    const Names fields = fields_of(all[rank]);
    auto field = fields.begin();
    for (std::string* reason : reasons) {
      const std::string& theirs = *field++;
      if (reason->empty() && !theirs.empty())
        *reason = rank == 0 ? theirs : fmt::format("{}, on rank {}", theirs, rank);
    }
    votes.save |= !(field++)->empty();
    for (const std::string& label : split_commas(*field++)) {
      if (std::ranges::count(votes.labels, label) == 0) votes.labels.push_back(label);
    }
    for (; session.team.is_first() && field != fields.end(); ++field) {
      if (std::ranges::count(shown, *field) == 0) tell(fmt::format("rank {}: {}", rank, shown.emplace_back(*field)));
    }
  }
}

bool holds_on_all(Session& session, std::string_view what, bool mine) {
  if (session.team.size == 1) return mine;
  return std::ranges::count(session.team.exchange(at_step(session, what), mine ? "yes" : ""), "") == 0;
}

void require_one_kind_of_device(const Session& session) {
  const Names kinds =
      session.team.exchange("the choice of device", session.engine->device() != nullptr ? "a GPU" : "the CPU");
  const auto other = std::ranges::find_if(kinds, [&](const std::string& kind) { return kind != kinds[0]; });
  if (other == kinds.end()) return;
  throw Refusal(
      Problem{fmt::format("rank 0 would train on {}, and rank {} on {}", kinds[0], other - kinds.begin(), *other),
              "give every rank a GPU, or set train.device to cpu"});
}

void watch_together(Session& session) {
  const std::string mine = fmt::format("{}", fmt::join(session.watched_ids, ","));
  for (const std::string& ids : session.team.exchange("the start of the loop", mine)) {
    for (const std::string& id : split_commas(ids)) session.engine->watch(std::stoul(id));
  }
}

}  // namespace core

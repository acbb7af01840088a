#include "core/ranks/diagnosis.hpp"

#include <fmt/format.h>

#include <functional>
#include <sstream>

namespace core {
namespace {

constexpr size_t kMostNamed = 4;

// A clause for each rank that `say` has one for.
std::string clauses(const std::vector<RankStatus>& ranks, const std::function<std::string(const RankStatus&)>& say) {
  std::string text;
  size_t count = 0;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::string clause = say(ranks[rank]);
    if (!clause.empty() && ++count <= kMostNamed)
      text += fmt::format("{}rank {} {}", count > 1 ? "; " : "", rank, clause);
  }
  return count > kMostNamed ? fmt::format("{}; and {} more", text, count - kMostNamed) : text;
}

}  // namespace

std::string encode_heartbeat(const Heartbeat& heartbeat) {
  return fmt::format("{} {} {:.2f} {}", heartbeat.beat, static_cast<int>(heartbeat.waiting), heartbeat.stalled,
                     heartbeat.where);
}

Heartbeat decode_heartbeat(const std::string& text) {
  Heartbeat heartbeat;
  int waiting = 0;
  std::istringstream fields(text);
  std::getline(fields >> heartbeat.beat >> waiting >> heartbeat.stalled >> std::ws, heartbeat.where);
  heartbeat.waiting = static_cast<Waiting>(waiting);
  return heartbeat;
}

std::string diagnose(const std::vector<RankStatus>& ranks, const std::string& failure) {
  std::string text = clauses(ranks, [](const RankStatus& each) -> std::string {
    if (!each.is_silent) return "";
    return "does not answer" + (each.heartbeat.where.empty() ? "" : ", and was last seen " + each.heartbeat.where);
  });
  if (!text.empty()) return text;
  if (!failure.empty()) return "the ranks cannot go on together: " + failure;
  text = clauses(ranks, [](const RankStatus& each) -> std::string {
    if (each.heartbeat.waiting != Waiting::kNo) return "";
    return fmt::format("has hung for {:.0f} s {}", each.heartbeat.stalled, each.heartbeat.where);
  });
  if (!text.empty()) return text + "; train.timeout_s is how long that may take";
  return "the ranks wait for each other: " +
         clauses(ranks, [](const RankStatus& each) { return "is " + each.heartbeat.where; });
}

}  // namespace core

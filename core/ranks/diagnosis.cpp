#include "core/ranks/diagnosis.hpp"

#include <fmt/format.h>

#include <functional>
#include <sstream>

namespace core {
namespace {

constexpr size_t kMostNamed = 4;

// A clause for each rank that `say` has one for.
std::string clauses(const std::vector<Sighting>& ranks, const std::function<std::string(const Sighting&)>& say) {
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

std::string encode_post(const Post& post) {
  return fmt::format("{} {} {:.2f} {}", post.beat, static_cast<int>(post.waiting), post.stalled, post.where);
}

Post decode_post(const std::string& text) {
  Post post;
  int waiting = 0;
  std::istringstream fields(text);
  std::getline(fields >> post.beat >> waiting >> post.stalled >> std::ws, post.where);
  post.waiting = static_cast<Waiting>(waiting);
  return post;
}

std::string diagnose(const std::vector<Sighting>& ranks, const std::string& failure) {
  std::string text = clauses(ranks, [](const Sighting& each) -> std::string {
    if (!each.is_silent) return "";
    return "does not answer" + (each.post.where.empty() ? "" : ", and was last seen " + each.post.where);
  });
  if (!text.empty()) return text;
  if (!failure.empty()) return "the ranks cannot go on together: " + failure;
  text = clauses(ranks, [](const Sighting& each) -> std::string {
    if (each.post.waiting != Waiting::kNo) return "";
    return fmt::format("has hung for {:.0f} s {}", each.post.stalled, each.post.where);
  });
  if (!text.empty()) return text + "; train.timeout_s is how long that may take";
  return "the ranks wait for each other: " +
         clauses(ranks, [](const Sighting& each) { return "is " + each.post.where; });
}

}  // namespace core

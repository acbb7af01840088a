#include "core/startup/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/base/signals.hpp"

namespace core {
namespace {

constexpr std::string_view kSignalled = "signal ";

std::string report_of(const std::function<Findings()>& step) {
  try {
    return encode_findings(step());
  } catch (const Refusal& refusal) {
    return encode_findings({refusal.problems()});
  } catch (const Interrupted& signal) {
    return std::string(kSignalled) + signal.what();
  } catch (const std::exception& error) {
    return encode_findings({{problem_of(error)}});
  }
}

void add_new(Names& to, const Names& more) {
  std::ranges::copy_if(more, std::back_inserter(to),
                       [&](const std::string& each) { return std::ranges::count(to, each) == 0; });
}

}  // namespace

std::string encode_findings(const Findings& findings) {
  Json problems = Json::array();
  for (const Problem& problem : findings.problems) problems.push_back({problem.text, problem.fix, problem.notes});
  return to_text({problems, Json(findings.culprits), Json(findings.warnings), Json(findings.results),
                  Json(findings.rank_failures), Json(findings.situation), Json(findings.step)});
}

Findings decode_findings(const std::string& text) {
  const Json json = parse_json(text);
  Findings findings{{}, json.at(1), json.at(2), json.at(3), json.at(4), json.at(5), json.at(6)};
  for (const Json& problem : json.at(0)) findings.problems.push_back({problem.at(0), problem.at(1), problem.at(2)});
  return findings;
}

Findings pool_findings(const AllGather& all_gather, const std::function<Findings()>& step) {
  const Names reports = all_gather(report_of(step));
  Findings pooled;
  std::vector<Names> ranks;  // for each problem
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    if (reports[rank].starts_with(kSignalled)) throw Interrupted(reports[rank].substr(kSignalled.size()));
    const Findings findings = decode_findings(reports[rank]);
    for (const Problem& problem : findings.problems) {
      const auto is_same = [&](const Problem& other) {
        return other.text == problem.text && other.notes == problem.notes;
      };
      const auto place = static_cast<size_t>(std::ranges::find_if(pooled.problems, is_same) - pooled.problems.begin());
      if (place == ranks.size()) pooled.problems.push_back(problem);
      ranks.resize(pooled.problems.size());
      add_new(ranks[place], {std::to_string(rank)});
    }
    add_new(pooled.culprits, findings.culprits);
    add_new(pooled.warnings, findings.warnings);
    add_new(pooled.results, findings.results);
    add_new(pooled.rank_failures, findings.rank_failures);
    if (pooled.situation.empty()) std::tie(pooled.situation, pooled.step) = std::tie(findings.situation, findings.step);
  }
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i].size() < reports.size()) pooled.problems[i].notes.push_back("on rank " + listed(ranks[i], 8));
  }
  return pooled;
}

void run_on_all_ranks(const AllGather& all_gather, const std::function<void()>& step) {
  refuse_if_any(pool_findings(all_gather, [&] {
                  step();
                  return Findings{};
                }).problems);
}

}  // namespace core

#include "core/task/together.hpp"

#include <fmt/format.h>

#include <algorithm>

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

Findings pool_findings(const Exchange& exchange, const std::function<Findings()>& step) {
  const Names reports = exchange(report_of(step));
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
    add_new(pooled.breakups, findings.breakups);
  }
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i].size() < reports.size()) pooled.problems[i].notes.push_back("on rank " + listed(ranks[i], 8));
  }
  return pooled;
}

void together(const Exchange& exchange, const std::function<void()>& step) {
  refuse_if_any(pool_findings(exchange, [&] {
                  step();
                  return Findings{};
                }).problems);
}

std::function<Witness::Whereabouts()> whereabouts_of(const Instances& instances, const Breadcrumb& breadcrumb) {
  return [&]() -> Witness::Whereabouts {
    const auto hook = static_cast<size_t>(breadcrumb.hook);
    const std::string step = fmt::format("at step {}", breadcrumb.step.load());
    if (hook >= instances.size()) return {step + ", outside any hook", false};
    return {fmt::format("{}, in {} of hook '{}'", step, function_name(instances[hook].manifest(), breadcrumb.function),
                        instances[hook].name),
            true};
  };
}

}  // namespace core

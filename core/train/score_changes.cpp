#include "core/train/score_changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/scores.hpp"

namespace core {
namespace {

// Values are kept to the nearest 24th, which is exact for hits and for the means of a few. Only the interval uses them.
constexpr double kLetterSteps = 24;

int letter_steps(double value) {
  return value >= 0 ? static_cast<int>(std::lround(std::min(value, 1.0) * kLetterSteps)) : 0;
}

// RankMe has no interval. Training on a narrow domain lowers it a little, and a collapse by far more than this.
std::string verdict_of(const ScoreChange& change) {
  const double moved = change.after - change.before;
  if (std::isnan(change.after) || moved < -change.margin) return "worse";
  if (std::isnan(change.margin) && change.after < change.before / 2) return "worse";
  return moved > change.margin ? "better" : "unclear";
}

std::string in_words(const std::string& name, const ScoreChange& change) {
  if (name == "rank_me") return fmt::format("{:.1f} -> {:.1f}", change.before, change.after);
  const double moved = 100 * (change.after - change.before);
  const std::string interval = std::isnan(change.margin)
                                   ? ""
                                   : fmt::format(" (95% interval {:+.1f} to {:+.1f})", moved - (100 * change.margin),
                                                 moved + (100 * change.margin));
  return fmt::format("{:.1f}% -> {:.1f}%, {:+.1f} points{}", 100 * change.before, 100 * change.after, moved, interval);
}

}  // namespace

ScoreChange change_from(const std::vector<double>& values) {
  ScoreChange change{mean_of(values)};
  for (const double value : values) change.before_by_image += static_cast<char>('a' + letter_steps(value));
  return change;
}

// The same images are scored both times, so the interval is that of the mean of their differences.
void note_newest(ScoreChange& change, const std::vector<double>& values, int64_t step) {
  constexpr double kNormalQuantile = 1.96;
  change.after = mean_of(values);
  change.step = step;
  change.margin = NAN;
  if (values.size() < 2 || values.size() != change.before_by_image.size()) return;
  std::vector<double> differences(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    differences[i] = (letter_steps(values[i]) - (change.before_by_image[i] - 'a')) / kLetterSteps;
  const double mean = mean_of(differences);
  for (double& difference : differences) difference = (difference - mean) * (difference - mean);
  change.margin = kNormalQuantile * std::sqrt(mean_of(differences) / static_cast<double>(values.size() - 1));
}

Json changes_as_json(const ScoreChanges& changes) {
  Json all = Json::object();
  for (const auto& [name, change] : changes) {
    if (change.step == 0) continue;
    const double moved = change.after - change.before;
    all[name] = {{"before", change.before},      {"after", change.after},
                 {"step", change.step},          {"change", moved},
                 {"low", moved - change.margin}, {"high", moved + change.margin},
                 {"verdict", verdict_of(change)}};
  }
  return all;
}

Names changes_as_lines(const ScoreChanges& changes) {
  Names lines;
  for (const auto& [name, change] : changes) {
    if (change.step == 0) {
      lines.push_back(fmt::format("{:<20} not scored again yet; ssl-run eval scores a checkpoint", name));
      continue;
    }
    const std::string verdict = verdict_of(change);
    const std::string ending = verdict != "unclear"        ? ": " + verdict
                               : std::isnan(change.margin) ? ""
                                                           : ": no clear change";
    lines.push_back(fmt::format("{:<20} {}{}", name, in_words(name, change), ending));
  }
  return lines;
}

Names warnings_of_changes(const ScoreChanges& changes) {
  Names worse;
  for (const auto& [name, change] : changes) {
    if (change.step > 0 && verdict_of(change) == "worse") worse.push_back(name);
  }
  if (worse.empty()) return {};
  return {fmt::format("the model got worse than it began, by {}; keep the starting weights, or train with a lower rate",
                      listed(worse))};
}

}  // namespace core

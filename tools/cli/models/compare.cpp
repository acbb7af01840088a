#include "tools/cli/models/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "core/config/yaml.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

using core::Json;

struct ReadRun : ComparedRun {
  core::Node config{};
  Json facts{};
};

// A run that is going on, or was killed, may end in half a line.
void read_curves(const core::fs::path& file, ReadRun& run, Json& newest) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const Json entry = core::parse_json(line);
    run.facts["steps"] = entry.at("step");
    for (const auto& [name, value] : entry.items()) {
      if (name == "step" || name == "epoch") continue;
      newest[name] = value;
      if (value.is_number()) run.curves[name].emplace_back(entry.at("step"), value);
    }
  }
}

ReadRun read_run(const std::string& name) {
  const core::fs::path folder = core::resolve_path(name, {});
  ReadRun run{{name, {}},
              {},
              {{"run", name},
               {"status", "unfinished"},
               {"steps", 0},
               {"metrics", Json::object()},
               {"changes", Json::object()}}};
  try {
    core::Problems ignored;
    run.config = core::parse_yaml(core::read_file(folder / "config.yaml", core::kMaxConfigBytes),
                                  std::make_shared<const core::Source>(core::shown(folder / "config.yaml")), ignored);
    Json newest = Json::object();
    read_curves(folder / "metrics.jsonl", run, newest);
    run.facts["metrics"] = newest;
    if (!core::fs::exists(folder / "summary.json")) return run;
    const Json summary = core::parse_json(core::read_file(folder / "summary.json", size_t{256} << 20));
    for (const char* key : {"status", "steps", "metrics", "changes"})
      run.facts[key] = summary.value(key, run.facts[key]);
    if (summary.contains("images_per_s")) run.facts["metrics"]["images_per_s"] = summary["images_per_s"];
  } catch (const core::FileError& error) {
    throw core::Refusal(core::Problem{error.what(), "name the output folders of runs"});
  } catch (const std::exception& error) {
    throw core::Refusal(core::Problem{fmt::format("{} has a damaged file: {}", core::shown(folder), error.what()),
                                      "leave that run out"});
  }
  return run;
}

// For each key that is not the same in all runs, its value in each.
Json config_differences(const std::vector<ReadRun>& runs) {
  Json all = Json::object();
  for (size_t i = 1; i < runs.size(); ++i) {
    for (const core::Difference& change : core::differences(runs[0].config, runs[i].config)) {
      if (!all.contains(change.key)) all[change.key] = core::Names(runs.size(), change.before);
      all[change.key][i] = change.after;
    }
  }
  return all;
}

std::string cell_of(const Json& facts, const std::string& metric) {
  const Json value = facts["metrics"].value(metric, Json());
  if (!value.is_number()) return facts["metrics"].contains(metric) ? "nan" : "-";
  const Json change = facts["changes"].value(metric, Json::object());
  std::string text = fmt::format("{:.4g}", value.get<double>());
  if (!change.value("high", Json()).is_number()) return text;
  const double moved = change["change"];
  return fmt::format("{} ({:+.3f} +-{:.3f})", text, moved, change["high"].get<double>() - moved);
}

ComparisonRows score_rows(const std::vector<ReadRun>& runs) {
  ComparisonRows rows = {{""}, {"status"}, {"steps"}};
  core::Names metrics;
  for (const ReadRun& run : runs) {
    rows[0].push_back(run.name);
    rows[1].push_back(run.facts["status"]);
    rows[2].push_back(run.facts["steps"].dump());
    for (const auto& [name, value] : run.facts["metrics"].items()) {
      if (name != "lr" && std::ranges::count(metrics, name) == 0) metrics.push_back(name);
    }
  }
  for (const std::string& metric : metrics) {
    core::Names& row = rows.emplace_back(1, metric);
    for (const ReadRun& run : runs) row.push_back(cell_of(run.facts, metric));
  }
  return rows;
}

void print_rows(const ComparisonRows& rows) {
  constexpr size_t kWidestColumn = 40;
  std::vector<size_t> widths(rows.front().size());
  for (const core::Names& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
  }
  for (const core::Names& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    print(line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace

int compare_runs(const Arguments& arguments) {
  core::Problems problems;
  const core::fs::path page =
      arguments.has("to") ? output_file(arguments, {"an HTML page", "<!doctype html>"}, problems) : "";
  std::vector<ReadRun> runs;
  for (const std::string& name : arguments.subjects) collect(problems, [&] { runs.push_back(read_run(name)); });
  refuse_if_any(problems);

  const ComparisonRows scores = score_rows(runs);
  const Json differences = config_differences(runs);
  ComparisonRows keys;
  for (const auto& [key, values] : differences.items()) {
    keys.emplace_back(values.get<core::Names>());
    keys.back().insert(keys.back().begin(), key);
  }
  if (!page.empty()) {
    core::make_folder(page.parent_path());
    core::write_file(page, {comparison_page({runs.begin(), runs.end()}, scores, keys)});
    core::tell("wrote " + core::shown(page));
  }
  if (arguments.has("json")) {
    Json all = Json::array();
    for (const ReadRun& run : runs) all.push_back(run.facts);
    print_json({{"runs", all}, {"differences", differences}});
    return kDone;
  }
  ComparisonRows rows = scores;
  if (!keys.empty()) rows.emplace_back();
  rows.insert(rows.end(), keys.begin(), keys.end());
  print_rows(rows);
  return kDone;
}

}  // namespace cli

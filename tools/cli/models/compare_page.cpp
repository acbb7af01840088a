#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>
#include <set>
#include <span>

#include "tools/cli/models/compare.hpp"

namespace cli {
namespace {

using CurvePoints = std::vector<std::pair<double, double>>;

constexpr size_t kMostCharts = 48;

std::string as_html(const std::string& text) {
  return boost::property_tree::xml_parser::encode_char_entities(core::printable(text));
}

// Steps of the golden angle keep any number of hues apart.
std::string colour_of(size_t run) { return fmt::format("hsl({} 70% 48%)", (220 + (run * 137)) % 360); }

// Neighbouring points are averaged.
CurvePoints thinned(const CurvePoints& points) {
  constexpr size_t kMostPoints = 200;
  const size_t stride = (points.size() + kMostPoints - 1) / kMostPoints;
  CurvePoints fewer;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i % stride == 0) fewer.emplace_back();
    const double weight = 1 / static_cast<double>((i % stride) + 1);
    fewer.back() = {std::lerp(fewer.back().first, points[i].first, weight),
                    std::lerp(fewer.back().second, points[i].second, weight)};
  }
  return fewer;
}

std::string chart_of(const std::string& metric, const std::vector<ComparedRun>& runs) {
  std::vector<CurvePoints> curves;
  double last = 1;
  double least = INFINITY;
  double most = -least;
  for (const ComparedRun& run : runs) {
    for (const auto& [step, value] :
         curves.emplace_back(run.curves.contains(metric) ? thinned(run.curves.at(metric)) : CurvePoints{})) {
      last = std::max(last, step);
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  std::string lines;
  for (size_t run = 0; run < curves.size(); ++run) {
    std::string points;
    for (const auto& [step, value] : curves[run]) {
      const std::string point = fmt::format("{:.1f},{:.1f} ", 56 + (270 * step / last),
                                            most > least ? 160 - (150 * (value - least) / (most - least)) : 85);
      points += curves[run].size() == 1 ? point + point : point;
    }
    lines += fmt::format(R"(<polyline stroke="{}" stroke-width="{}" points="{}"/>)", colour_of(run),
                         curves[run].size() == 1 ? 6 : 1.6, points);
  }
  return fmt::format(
      R"(<figure><b>{}</b><svg viewBox="0 0 336 182" role="img"><path d="M56 10V160H326"/>{}<text x="50" y="14">{:.4g}</text>)"
      R"(<text x="50" y="162">{:.4g}</text><text x="326" y="176">step {:.0f}</text></svg></figure>)",
      as_html(metric), lines, most, least, last);
}

std::string table_of(const std::vector<ComparedRun>& runs, std::span<const core::Names> rows) {
  std::string html = "<table><tr><th>";
  for (size_t run = 0; run < runs.size(); ++run)
    html += fmt::format(R"(<th style="color:{}">{})", colour_of(run), as_html(runs[run].name));
  for (const core::Names& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += "<td>" + as_html(cell);
  }
  return html + "</table>";
}

}  // namespace

std::string comparison_page(const std::vector<ComparedRun>& runs, const ComparisonRows& scores,
                            const ComparisonRows& keys) {
  std::set<std::string> metrics;
  for (const ComparedRun& run : runs) {
    for (const auto& [name, points] : run.curves) {
      if (points.size() > 1) metrics.insert(name);
    }
  }
  // A hook's metrics for each layer have long names, and come last.
  core::Names shown(metrics.begin(), metrics.end());
  std::ranges::stable_sort(shown, {}, &std::string::size);
  shown.resize(std::min(shown.size(), kMostCharts));
  std::string charts;
  for (const std::string& metric : shown) charts += chart_of(metric, runs);
  return R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Runs compared</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif } body { max-width: 1120px; margin: auto; padding: 20px }
table { border-collapse: collapse; text-align: left } td { border-top: 1px solid #8884; overflow-wrap: anywhere }
td, th { padding: 4px 24px 4px 0 } div { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)) }
figure { margin: 8px } path { fill: none; stroke: #8888 } polyline { fill: none; stroke-linecap: round }
text { fill: currentColor; font-size: 11px; text-anchor: end }
</style>
<h1>Runs compared</h1>)" +
         table_of(runs, std::span(scores).subspan(1)) + "<h2>Curves</h2><div>" + charts +
         "</div><h2>Where the configs differ</h2>" + (keys.empty() ? "<p>Nowhere.</p>" : table_of(runs, keys)) +
         "</html>\n";
}

}  // namespace cli

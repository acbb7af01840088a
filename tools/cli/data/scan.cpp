#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "core/base/byte_sizes.hpp"
#include "core/config/yaml.hpp"
#include "core/data/suggestions.hpp"
#include "tools/cli/data/commands.hpp"

namespace cli {
namespace {

using core::Json;

Json as_json(const core::SideRange& spread) {
  return {{"min", spread.least}, {"median", spread.median}, {"max", spread.most}};
}

Json as_json(const core::Dataset& data, const core::Scan& scan) {
  Json classes = Json::array();
  for (size_t i = 0; i < scan.per_class.size(); ++i)
    classes.push_back({{"name", data.classes()[i]}, {"images", scan.per_class[i]}});
  Json bad = Json::array();
  for (const auto& [index, why] : scan.bad)
    bad.push_back({{"index", index}, {"path", data.place(index)}, {"problem", why}});
  return {{"kind", data.contents().kind},
          {"images", data.size()},
          {"good", data.size() - std::ssize(scan.bad)},
          {"bytes", scan.stored_bytes},
          {"identity", data.identity()},
          {"classes", classes},
          {"why_unlabeled", data.why_unlabelled().empty() ? Json() : Json(data.why_unlabelled())},
          {"formats", scan.formats},
          {"width", as_json(scan.widths)},
          {"height", as_json(scan.heights)},
          {"mean", scan.mean},
          {"std", scan.std},
          {"passed_over", data.contents().passed_over},
          {"warnings", scan.warnings},
          {"bad", bad}};
}

std::string described(const core::SideRange& spread) {
  if (spread.least == spread.most) return std::to_string(spread.least);
  return fmt::format("{} to {}, median {}", spread.least, spread.most, spread.median);
}

void print_scan(const core::Dataset& data, const core::Scan& scan) {
  const auto row = [](std::string_view name, const std::string& text) { print(fmt::format("{:<10}{}", name, text)); };
  row("images", fmt::format("{} in {}, {}", data.size(), data.contents().kind, core::in_bytes(scan.stored_bytes)));
  if (!data.passed_over().empty()) row("", data.passed_over());
  core::Names classes;
  for (size_t i = 0; i < scan.per_class.size(); ++i)
    classes.push_back(fmt::format("{} ({})", data.classes()[i], scan.per_class[i]));
  if (!classes.empty()) row("classes", fmt::format("{}: {}", classes.size(), core::listed(classes)));
  if (!data.why_unlabelled().empty()) row("labels", "missing: " + data.why_unlabelled());
  if (const std::string& fix = data.contents().labels.fix; !fix.empty()) row("", "fix: " + fix);
  std::string_view heading = "formats";
  for (const auto& [format, count] : scan.formats)
    row(std::exchange(heading, ""), fmt::format("{} ({})", format, count));
  row("width", described(scan.widths));
  row("height", described(scan.heights));
  row("normalize",
      fmt::format("{{mean: [{:.4g}], std: [{:.4g}]}}", fmt::join(scan.mean, ", "), fmt::join(scan.std, ", ")));
  for (const std::string& warning : scan.warnings) row("warning", warning);
  row("bad", std::to_string(scan.bad.size()));
  for (const auto& [index, why] : scan.bad) print(fmt::format("  {} {}", data.place(index), why));
}

}  // namespace

int scan_data(const Arguments& arguments) {
  const std::unique_ptr<core::Dataset> data =
      core::open_dataset(arguments.subject(), "", core::source_options(arguments.all("set")));
  const core::Scan scan = scan_with_progress(*data);
  const core::Node suggested = core::suggest_settings(*data, scan, arguments.all("set"));
  const std::string yaml = suggested.is_null() ? "" : core::to_yaml(suggested);
  if (arguments.has("json")) {
    Json all = as_json(*data, scan);
    all["suggested"] = yaml;
    print_json(all);
  } else {
    print_scan(*data, scan);
    std::istringstream lines(yaml.empty() ? "" : "\n# Suggested for the config:\n" + yaml);
    for (std::string line; std::getline(lines, line);) print(line);
  }
  return scan.bad.empty() ? kDone : kFailed;
}

}  // namespace cli

// pack install, verify, list and remove.
#include <fmt/format.h>

#include "core/packs/source.hpp"
#include "core/packs/store.hpp"
#include "tools/cli/packs/commands.hpp"

namespace cli {
namespace {

namespace packs = core::packs;
using core::Json;
using core::Problem;
using core::Refusal;

packs::Reference by_name(const std::string& text) {
  packs::Reference reference = packs::parse_reference(text, {});
  if (reference.path.empty()) return reference;
  throw Refusal(
      Problem{fmt::format("found {}, expected a pack's name", core::in_quotes(text)), "write it as in team@1.2.0"});
}

std::string first_use(const packs::Index& index) {
  if (!index.hooks.empty()) return "--plugins " + index.label();
  const packs::DataEntry& first = index.files.front();
  return fmt::format("{} {}/{}", first.is_config ? "extends:" : "a path such as", index.label(), first.name);
}

// Shows every installed pack, and gives the problems of all.
core::Problems survey(bool as_json, bool hashes_large_files) {
  const packs::Trust trust = packs::Trust::load();
  core::Problems all;
  Json rows = Json::array();
  for (const packs::Installed& installed : packs::list_installed()) {
    core::Problems problems;
    Json facts = {{"name", installed.name}, {"version", installed.version}, {"path", installed.folder.string()}};
    core::collect(problems, [&] {
      const packs::Pack pack = packs::open_pack(installed, trust);
      if (hashes_large_files) packs::check_large_files(pack);
      facts = describe_pack(pack);
      if (!as_json) print_pack(pack);
    });
    if (!as_json) {
      if (!problems.empty()) print(fmt::format("pack {}, REFUSED", installed.label()));
      for (const Problem& problem : problems) {
        print(fmt::format("  {:<10}{}", "problem", problem.text));
        for (const std::string& note : problem.notes) print(fmt::format("  {:<10}{}", "", note));
      }
      print(fmt::format("  {:<10}{}", "folder", core::shown(installed.folder)));
    }
    rows.push_back(with_verdict(facts, problems));
    all.insert(all.end(), problems.begin(), problems.end());
  }
  if (as_json) print_json(rows);
  if (!as_json && rows.empty()) core::tell("no pack is installed; ssl-run pack install adds one");
  return all;
}

}  // namespace

int pack_install(const Arguments& arguments) {
  const packs::Reference expected = arguments.has("expect") ? by_name(arguments.one("expect")) : packs::Reference{};
  const packs::Trust trust = packs::Trust::load();
  const packs::Pack pack = packs::verify(packs::fetch_raw_pack(arguments.subject()), trust);
  packs::expect(pack, expected);
  const bool is_new = packs::install(pack, trust);
  print_pack(pack);
  print(fmt::format("{}; use it with {}", is_new ? "installed" : "already installed", first_use(pack.index)));
  return kDone;
}

int pack_verify(const Arguments& arguments) {
  const bool as_json = arguments.has("json");
  core::Problems problems;
  if (arguments.subject().empty()) {
    problems = survey(as_json, true);
  } else {
    Json facts = Json::object();
    core::collect(problems, [&] {
      packs::Reference reference = packs::parse_reference(arguments.subject(), {});
      // As the other commands of a publisher take a folder, so does this.
      if (!packs::is_installed(reference.name) && core::fs::is_directory(arguments.subject()))
        reference = {.path = core::resolve_path(arguments.subject(), {})};
      const packs::Pack pack = packs::open_pack(reference, packs::Trust::load());
      packs::check_large_files(pack);
      facts = describe_pack(pack);
      if (!as_json) print_pack(pack);
      if (!as_json) print(fmt::format("verified {}", core::shown(pack.place)));
    });
    if (as_json) print_json(with_verdict(facts, problems));
  }
  core::refuse_if_any(problems);
  return kDone;
}

int pack_list(const Arguments& arguments) {
  survey(arguments.has("json"), false);
  return kDone;
}

int pack_remove(const Arguments& arguments) {
  const packs::Reference wanted = by_name(arguments.subject());
  std::vector<packs::Installed> fitting = packs::list_installed();
  core::Names labels;
  for (const packs::Installed& each : fitting) labels.push_back(each.label());
  std::erase_if(fitting, [&](const packs::Installed& each) {
    return each.name != wanted.name || (!wanted.version.empty() && each.version != wanted.version);
  });
  if (fitting.empty() || !wanted.digest.empty() || fitting.front().version != fitting.back().version) {
    throw Refusal(
        Problem{fmt::format("{} is not the NAME@VERSION of one installed pack", core::in_quotes(arguments.subject())),
                "name one of the installed packs: " + core::listed(labels),
                fitting.empty() ? core::closest_note(arguments.subject(), labels) : core::Names{}});
  }
  packs::uninstall(fitting.back());
  print("removed " + fitting.back().label());
  return kDone;
}

}  // namespace cli

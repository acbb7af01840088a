// trust add, list, remove and revoke.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/packs/store.hpp"
#include "tools/cli/packs/commands.hpp"

namespace cli {
namespace {

namespace fs = core::fs;
namespace packs = core::packs;
using core::Json;
using core::Names;
using core::Problem;
using core::Refusal;

packs::PublicKey read_public_key(const std::string& text) {
  const std::optional<packs::PublicKey> written_out = packs::parse_key_line(text);
  return written_out ? *written_out : packs::parse_public_key(read_key_file(text), text);
}

// By its name or ID among the known ones, or from its file, or written out. A user's name for a key comes first.
std::optional<packs::PublicKey> find_key(const std::string& text, const packs::Trust& trust) {
  for (const packs::Rules& rules : std::views::reverse(trust.rules())) {
    for (const packs::Signer& signer : rules.signers) {
      if (signer.name == text || packs::parse_key_id(text) == signer.key.id) return signer.key;
    }
  }
  std::error_code absent;
  return packs::parse_key_line(text) || fs::is_regular_file(text, absent) ? std::optional(read_public_key(text))
                                                                          : std::nullopt;
}

[[noreturn]] void refuse_unknown(const std::string& text, const packs::Trust& trust, std::string_view also) {
  Names names;
  for (const packs::Rules& rules : trust.rules())
    std::ranges::copy(core::names_of(rules.signers, &packs::Signer::name), std::back_inserter(names));
  throw Refusal(Problem{fmt::format("found {}, expected a key's name, ID or file{}", core::in_quotes(text), also),
                        "see ssl-run trust list; the known keys are: " + core::listed(names),
                        core::closest_note(text, names)});
}

std::string default_name(const std::string& source, const packs::PublicKey& key) {
  const std::string stem = fs::path(source).stem();
  return !packs::parse_key_line(source) && core::is_name(stem, "-.@") ? stem : packs::spelt(key.id);
}

std::string scope_of(const packs::Signer& signer) {
  return signer.packs.empty() ? "any pack" : core::listed(signer.packs);
}

// A version may be revoked before it is installed, but a slip here would leave the bad one running.
void warn_unless_installed(const std::string& label) {
  Names labels;
  for (const packs::Installed& each : packs::list_installed()) labels.push_back(each.label());
  if (std::ranges::count(labels, label) == 0)
    core::tell(fmt::format("warning: {} is not installed; installed packs: {}", label, core::listed(labels)));
}

Json describe(const packs::Rules& rules) {
  Json signers = Json::array();
  for (const packs::Signer& each : rules.signers)
    signers.push_back(
        {{"name", each.name}, {"id", packs::spelt(each.key.id)}, {"key", each.key.line()}, {"packs", each.packs}});
  Json revoked = Json::array();
  for (const packs::Revocation& each : rules.revoked) revoked.push_back({{"what", each.what}, {"reason", each.reason}});
  Json required = Json::object();
  Json fixed = Json::object();
  for (const auto& [entry, options] : rules.required) {
    required[entry.key] = entry["use"].text;
    if (!options.described().empty())
      fixed[entry.key] = {{options.is_all_but_these ? "except" : "only", options.names}};
  }
  return {{"file", rules.file.string()},
          {"signers", signers},
          {"only_these_signers", rules.has_all_signers},
          {"require_signed", rules.require_signed},
          {"required", required},
          {"fixed", fixed},
          {"revoked", revoked}};
}

void print_rules(const packs::Rules& rules, const packs::Trust& trust) {
  const auto row = [](std::string_view name, const std::string& text) { print(fmt::format("  {:<10}{}", name, text)); };
  print(rules.file.string());
  for (const packs::Signer& signer : rules.signers) {
    row(trust.objections(signer, "").empty() ? "trusts" : "REFUSED",
        fmt::format("{} for {}", signer.described(), scope_of(signer)));
    row("", signer.key.line());
  }
  if (rules.has_all_signers) row("forbids", "any other signer");
  if (rules.require_signed) row("forbids", "unsigned hooks");
  for (const auto& [entry, options] : rules.required) {
    row("requires", fmt::format("{}, from {}", entry.key, entry["use"].text));
    if (!options.described().empty()) row("", "fixed options: " + options.described());
  }
  for (const packs::Revocation& each : rules.revoked)
    row("revokes", fmt::format("{}: {}", each.described(), each.reason));
}

}  // namespace

int trust_add(const Arguments& arguments) {
  const packs::PublicKey key = read_public_key(arguments.subject());
  packs::Signer signer{arguments.has("name") ? arguments.one("name") : default_name(arguments.subject(), key), key};
  for (const std::string& list : arguments.all("for"))
    std::ranges::move(core::split_commas(list), std::back_inserter(signer.packs));
  core::Problems problems = packs::Trust::load().objections(signer, arguments.subject());
  if (!core::is_name(signer.name, "-.@"))
    problems.push_back(
        {fmt::format("--name is {}, expected letters, digits or _-.@", core::in_quotes(signer.name)), "give another"});
  if (!std::ranges::all_of(signer.packs, packs::is_pack_name) || (arguments.has("for") && signer.packs.empty())) {
    problems.push_back({fmt::format("--for is {}, expected names of packs", core::listed(arguments.all("for"))),
                        "write it as in --for team, without a version"});
  }
  core::refuse_if_any(problems);

  packs::edit_trust([&](packs::Rules& rules) {
    const auto known =
        std::ranges::find_if(rules.signers, [&](const packs::Signer& each) { return each.key.point == key.point; });
    const bool is_known = known != rules.signers.end();
    // Adding a key again, as a job's script does, must not widen what it may sign.
    if (is_known && !arguments.has("name")) signer.name = known->name;
    if (is_known && !arguments.has("for")) signer.packs = known->packs;
    if (const auto namesake = std::ranges::find(rules.signers, signer.name, &packs::Signer::name);
        namesake != rules.signers.end() && namesake != known) {
      throw Refusal(Problem{fmt::format("another key is trusted as {}", namesake->described()),
                            fmt::format("give this one a --name, or first run: ssl-run trust remove {}", signer.name)});
    }
    (is_known ? *known : rules.signers.emplace_back()) = signer;
  });
  print(fmt::format("trusting {} for {}", signer.described(), scope_of(signer)));
  return kDone;
}

int trust_list(const Arguments& arguments) {
  const packs::Trust trust = packs::Trust::load();
  Json all = Json::array();
  for (const packs::Rules& rules : trust.rules()) {
    all.push_back(describe(rules));
    if (!arguments.has("json")) print_rules(rules, trust);
  }
  if (arguments.has("json")) print_json(all);
  if (!arguments.has("json") && all.empty()) core::tell("no key is trusted; ssl-run trust add KEY.pub adds one");
  return kDone;
}

int trust_remove(const Arguments& arguments) {
  const packs::Trust trust = packs::Trust::load();
  const std::optional<packs::PublicKey> key = find_key(arguments.subject(), trust);
  if (!key) refuse_unknown(arguments.subject(), trust, "");
  const auto is_it = [&](const packs::Signer& each) { return each.key.point == key->point; };
  packs::edit_trust([&](packs::Rules& rules) {
    if (std::erase_if(rules.signers, is_it) > 0) return;
    throw Refusal(Problem{fmt::format("key {} is not among those in {}", packs::spelt(key->id), rules.file.string()),
                          "to refuse a key that the site trusts, use ssl-run trust revoke"});
  });
  print("removed key " + packs::spelt(key->id));
  const packs::Trust rest = packs::Trust::load();
  for (const packs::Rules& rules : rest.rules()) {
    if (std::ranges::any_of(rules.signers, is_it))
      core::tell(fmt::format("warning: {} still trusts it; ssl-run trust revoke refuses it all the same",
                             rules.file.string()));
  }
  return kDone;
}

int trust_revoke(const Arguments& arguments) {
  const std::string text = arguments.subject();
  const packs::Trust trust = packs::Trust::load();
  const std::optional<packs::PublicKey> key = packs::is_label(text) ? std::nullopt : find_key(text, trust);
  if (!key && !packs::is_label(text) && !packs::parse_key_id(text))
    refuse_unknown(text, trust, ", or a pack's NAME@VERSION");
  const packs::Revocation revocation{key ? key->line() : text, arguments.one("reason")};
  const bool undo = arguments.has("undo");
  if (!undo && (revocation.reason.empty() || !core::is_plain_text(revocation.reason))) {
    throw Refusal(Problem{
        fmt::format("--reason is {}, expected plain text", arguments.has("reason") ? "something else" : "missing"),
        "say why, as in --reason 'the key has leaked'; each refusal will show it"});
  }
  packs::edit_trust([&](packs::Rules& rules) {
    // An entry by ID gives way to one by key, but not the other way round.
    const size_t lifted = std::erase_if(rules.revoked, [&](const packs::Revocation& each) {
      return each.what == revocation.what || ((undo || key) && each.described() == revocation.described());
    });
    if (!undo) rules.revoked.push_back(revocation);
    if (undo && lifted == 0) {
      throw Refusal(Problem{fmt::format("{} is not revoked in {}", revocation.described(), rules.file.string()),
                            "see ssl-run trust list; only the site can lift its own revocations"});
    }
  });
  print(undo ? "lifted your revocation of " + revocation.described()
             : fmt::format("revoked {}: {}", revocation.described(), revocation.reason));
  if (!undo && packs::is_label(text)) warn_unless_installed(text);
  return kDone;
}

}  // namespace cli

#include "core/packs/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/problems.hpp"
#include "core/base/text.hpp"

namespace core::packs {
namespace {

constexpr std::string_view kDigestStart = "sha256:";

}  // namespace

bool is_pack_name(std::string_view text) { return is_name(text, "-") && text[0] != '-' && text[0] != '_'; }

bool is_version(std::string_view text) {
  const std::string_view numbers = text.substr(0, text.find('-'));
  return is_name(text, ".-") && !text.ends_with('-') && text.find("..") == std::string_view::npos && !numbers.empty() &&
         numbers.find_first_not_of("0123456789.") == std::string_view::npos && !numbers.starts_with('.') &&
         !numbers.ends_with('.');
}

bool is_label(std::string_view text) {
  const size_t at = text.find('@');
  return at != std::string_view::npos && is_pack_name(text.substr(0, at)) && is_version(text.substr(at + 1));
}

bool is_digest(std::string_view text) {
  return text.starts_with(kDigestStart) && text.size() == kDigestStart.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", kDigestStart.size()) == std::string_view::npos;
}

bool is_older(const std::string& version, const std::string& other) {
  const std::string numbers = version.substr(0, version.find('-'));
  const std::string other_numbers = other.substr(0, other.find('-'));
  if (numbers != other_numbers) return strverscmp(numbers.c_str(), other_numbers.c_str()) < 0;
  if (version == numbers || other == other_numbers) return version != numbers;
  return strverscmp(version.c_str(), other.c_str()) < 0;
}

std::string Reference::spelt() const {
  return (path.empty() ? name : path.string()) + (version.empty() ? "" : "@" + version) +
         (digest.empty() ? "" : "@" + digest);
}

Reference parse_reference(const std::string& text, const Origin& origin) {
  const auto refuse = [&](const std::string& fault, std::string fix) {
    throw Refusal(Problem{fmt::format("{}the pack {} {}", origin.prefix(), in_quotes(text), fault), std::move(fix)});
  };
  if (text.find("://") != std::string::npos) {
    throw Refusal(Problem{origin.prefix() + "found a URL, expected an installed pack or a path",
                          "run ssl-run pack install with it, and then give the pack's name"});
  }
  Reference reference;
  std::string rest = text;
  if (const size_t at = rest.rfind(fmt::format("@{}", kDigestStart)); at != std::string::npos) {
    reference.digest = rest.substr(at + 1);
    rest.resize(at);
    if (!is_digest(reference.digest))
      refuse("has a malformed digest, expected 64 hexadecimal digits", "copy it from ssl-run pack list");
  }
  const size_t at = rest.find('@');
  if (rest.empty()) {
    refuse("has no name", "write it as in team@1.2.0");
  } else if (rest.find('/') != std::string::npos || !is_pack_name(rest.substr(0, at))) {
    reference.path = resolve_path(rest, origin.folder());
  } else {
    reference.name = rest.substr(0, at);
    reference.version = at == std::string::npos ? "" : rest.substr(at + 1);
    if (at != std::string::npos && !is_version(reference.version))
      refuse(fmt::format("has a malformed version, expected {}", kVersionRule), "write it as in team@1.2.0");
  }
  return reference;
}

}  // namespace core::packs

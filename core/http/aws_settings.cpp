#include "core/http/aws_settings.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/trim_all.hpp>
#include <sstream>

#include "core/base/environment.hpp"
#include "core/base/json.hpp"
#include "core/base/program.hpp"
#include "core/http/object_store.hpp"

namespace core {
namespace {

using Profile = std::map<std::string, std::string>;

constexpr size_t kMostSettingsBytes = 1 << 20;

[[noreturn]] void refuse_settings(std::string text, std::string fix) {
  throw StoreError({std::move(text), std::move(fix)}, 0);
}

// A variable that a file from Windows has set ends in a carriage return.
std::string trimmed_variable(const char* name, const std::string& otherwise = "") {
  return boost::trim_copy(variable_or(name, otherwise));
}

// As Python's configparser reads it, with the nested keys of botocore: "s3.addressing_style". INI libraries know
// neither those nor the colon. Nothing if the file has no such section.
std::optional<Profile> read_aws_section(const fs::path& file, const std::string& wanted) {
  if (std::error_code absent; !fs::is_regular_file(file, absent)) return std::nullopt;
  std::istringstream text(read_file(file, kMostSettingsBytes));
  std::optional<Profile> keys;
  std::string section;
  std::string outer;
  size_t outer_indent = 0;
  int number = 0;
  for (std::string line; std::getline(text, line);) {
    if (++number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    const size_t indent = line.find_first_not_of(" \t");
    boost::trim(line);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t mark = line.find_first_of(line[0] == '[' ? "]" : "=:");
    if (mark == std::string::npos) {
      refuse_settings(fmt::format("{}:{} is neither a [section] nor key = value", shown(file), number),
                      "correct that line, and save the file as UTF-8");
    }
    if (line[0] == '[') {
      section = boost::trim_all_copy(boost::erase_all_copy(line.substr(1, mark - 1), "\""));
      outer.clear();
      if (section == wanted && !keys) keys.emplace();
    } else if (section == wanted) {
      const std::string key = boost::to_lower_copy(boost::trim_copy(line.substr(0, mark)));
      const std::string value = boost::trim_copy(line.substr(mark + 1));
      const bool is_nested = !outer.empty() && indent > outer_indent;
      (*keys)[is_nested ? fmt::format("{}.{}", outer, key) : key] = value;
      if (!is_nested) std::tie(outer, outer_indent) = std::pair(value.empty() ? key : "", indent);
    }
  }
  return keys;
}

Profile read_profile(const std::string& name) {
  const fs::path config = resolve_path(variable_or("AWS_CONFIG_FILE", "~/.aws/config"), {});
  const fs::path secrets = resolve_path(variable_or("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), {});
  std::optional<Profile> configured = read_aws_section(config, "profile " + name);
  if (!configured && name == "default") configured = read_aws_section(config, name);
  const std::optional<Profile> secret = read_aws_section(secrets, name);
  if (!configured && !secret && name != "default") {
    refuse_settings(fmt::format("AWS_PROFILE is {}, expected a profile of {} or {}", in_quotes(name), shown(config),
                                shown(secrets)),
                    "correct the variable, or unset it");
  }
  Profile profile = secret.value_or(Profile{});
  const bool has_keys = profile.contains("aws_access_key_id");
  profile.merge(configured.value_or(Profile{}));
  if (has_keys) profile.erase("credential_process");
  Profile services = read_aws_section(config, "services " + profile["services"]).value_or(Profile{});
  if (services.contains("s3.endpoint_url")) profile["endpoint_url"] = services["s3.endpoint_url"];
  // An older plugin of the command line had it here.
  if (!profile.contains("endpoint_url")) profile["endpoint_url"] = profile["s3.endpoint_url"];
  return profile;
}

AwsCredentials from_process(const std::string& command, const std::string& origin) {
  std::string output;
  const int status = run_program({"sh", "-c", command}, [&](std::string_view part) {
    if (output.size() < kMostSettingsBytes) output += part;
  });
  try {
    const Json given = parse_json(status == 0 ? output : "");
    const Json token = given.value("SessionToken", Json());
    return {given.at("AccessKeyId"), given.at("SecretAccessKey"), token.is_null() ? "" : token, origin};
  } catch (const std::exception&) {
    refuse_settings(fmt::format("the credential_process of {} ended with status {}, expected 0 and JSON that has "
                                "AccessKeyId and SecretAccessKey",
                                origin, status),
                    "run it by hand, and mend what it reports");
  }
}

AwsCredentials find_credentials(Profile& profile, const std::string& name) {
  AwsCredentials given{trimmed_variable("AWS_ACCESS_KEY_ID"), trimmed_variable("AWS_SECRET_ACCESS_KEY"),
                       trimmed_variable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID"};
  if (!given.key_id.empty() || !given.secret.empty()) return given;
  const std::string origin = "the AWS profile " + in_quotes(name);
  if (profile.contains("credential_process")) return from_process(profile["credential_process"], origin);
  if (profile.contains("role_arn") || profile.contains("sso_session") || profile.contains("sso_start_url")) {
    refuse_settings(origin + " takes a role or a single sign-on, expected keys or a credential_process",
                    "use another profile that has credential_process = aws configure export-credentials --profile " +
                        shell_word(name));
  }
  return {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"], origin};
}

}  // namespace

AwsSettings read_aws_settings() {
  const std::string name = trimmed_variable("AWS_PROFILE", variable_or("AWS_DEFAULT_PROFILE", "default"));
  Profile profile = read_profile(name);
  AwsSettings settings{
      find_credentials(profile, name),
      trimmed_variable("AWS_REGION", variable_or("AWS_DEFAULT_REGION", profile["region"])),
      trimmed_variable("AWS_ENDPOINT_URL_S3", variable_or("AWS_ENDPOINT_URL", profile["endpoint_url"]))};
  const auto& [key_id, secret, token, origin] = settings.credentials;
  if (key_id.empty() != secret.empty() || (key_id + secret + token).find_first_of("\r\n") != std::string::npos) {
    refuse_settings(fmt::format("the credentials from {} are incomplete, expected a key's id and its secret, each on "
                                "one line",
                                origin),
                    "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  if (settings.region.empty()) settings.region = "us-east-1";
  if (!is_name(settings.region, "-"))
    refuse_settings(fmt::format("the AWS region is {}, expected one such as eu-west-1", in_quotes(settings.region)),
                    "correct AWS_REGION");
  std::string& endpoint = settings.endpoint;
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  const bool is_web = endpoint.starts_with("https://") || endpoint.starts_with("http://");
  if (!endpoint.empty() && (!is_web || endpoint.find_first_of("@?# ") != std::string::npos)) {
    refuse_settings("the S3 endpoint is malformed, expected https://HOST or http://HOST:PORT, with no password",
                    "correct AWS_ENDPOINT_URL");
  }
  const std::string& style = profile["s3.addressing_style"];
  settings.names_bucket_in_host = style == "virtual" || (endpoint.empty() && style != "path");
  return settings;
}

}  // namespace core

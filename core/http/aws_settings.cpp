#include "core/http/aws_settings.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/property_tree/ini_parser.hpp>

#include "core/base/json.hpp"
#include "core/base/program.hpp"
#include "core/http/hub_settings.hpp"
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

// False if the file has no such section.
bool add_section(const fs::path& file, const std::string& section, Profile& profile) {
  if (std::error_code absent; !fs::is_regular_file(file, absent)) return false;
  boost::property_tree::ptree sections;
  std::istringstream text(read_file(file, kMostSettingsBytes));
  try {
    boost::property_tree::read_ini(text, sections);
  } catch (const boost::property_tree::ini_parser_error& error) {
    refuse_settings(fmt::format("{}:{} cannot be read: {}", shown(file), error.line(), error.message()),
                    "correct that line, and save the file as UTF-8 without a byte order mark");
  }
  const auto found = sections.find(section);
  if (found == sections.not_found()) return false;
  for (const auto& [key, value] : found->second) profile[key] = value.data();
  return true;
}

Profile read_profile(const std::string& name) {
  const fs::path config = resolve_path(variable_or("AWS_CONFIG_FILE", "~/.aws/config"), {});
  const fs::path secrets = resolve_path(variable_or("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), {});
  Profile profile;
  const bool is_in_config =
      add_section(config, "profile " + name, profile) || (name == "default" && add_section(config, name, profile));
  if (!add_section(secrets, name, profile) && !is_in_config && name != "default") {
    refuse_settings(fmt::format("AWS_PROFILE is {}, expected a profile of {} or {}", in_quotes(name), shown(config),
                                shown(secrets)),
                    "correct the variable, or unset it");
  }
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
  const std::string name = trimmed_variable("AWS_PROFILE", "default");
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
  const std::string& style = profile["addressing_style"];
  settings.names_bucket_in_host = style == "virtual" || (endpoint.empty() && style != "path");
  return settings;
}

}  // namespace core

// Posts to a webhook when the run ends. The host sends nothing in the rehearsal, but refuses a malformed URL there.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include <sslrun/hook.hpp>

namespace {

// Chat servers read <!channel> and <URL|text> as commands.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char letter : text)
    out += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string(1, letter);
  return out;
}

struct Notify {
  sslrun::Secret url;
  std::vector<std::string> when;
  sslrun::host::Summary summary;
  sslrun::host::HttpRequest http_request;
  sslrun::host::HttpResponse http_response;
  sslrun::host::Warn warn;

  void on_end(const sslrun::Run& run) const {
    constexpr double kPatience = 10;
    if (!run.rehearsal && std::ranges::count(when, run.detail) == 0) return;
    const sslrun::Response answer =
        http_response(http_request("POST", url.text, {"Content-Type: application/json"}, message(run)), kPatience);
    if (run.rehearsal || answer.status / 100 == 2 || answer.status == 0) return;  // the host tells of one under way
    warn(answer.status < 0 ? "the webhook was not reached: " + answer.body
                           : "the webhook answered with status " + std::to_string(answer.status));
  }

  std::string message(const sslrun::Run& run) const {
    auto facts = nlohmann::ordered_json::parse(summary());
    facts.erase("history");
    std::ostringstream text;
    text.precision(4);
    text << "ssl-run " << run.detail << " at step " << run.step << " of " << run.steps << " in " << run.out_dir;
    if (const std::string reason = facts.at("reason"); !reason.empty()) text << '\n' << reason;
    for (const auto& [name, value] : facts.at("metrics").items()) {
      if (value.is_number() && (name == "loss" || name.ends_with("/top1")))
        text << '\n' << name << ' ' << value.get<double>();
    }
    return nlohmann::ordered_json{{"text", escaped(text.str())}, {"summary", facts}}.dump(
        -1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Notify, "notify", "1.0.0", "Posts to a webhook when the run fails or ends.",
            SSLRUN_OPTION(url, "", "The webhook's address, best given as env:NAME.").required(),
            SSLRUN_OPTION(when, "failed, finished, stopped", "The ends to tell of.")
                .choices("failed, finished, stopped, interrupted"),
            SSLRUN_REQUIRES(summary), SSLRUN_REQUIRES(http_request), SSLRUN_REQUIRES(http_response),
            SSLRUN_REQUIRES(warn),
            SSLRUN_EXTERNAL("rehearse"),
            SSLRUN_ON(on_end))
// clang-format on

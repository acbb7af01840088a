// Logs one of each kind of result at its step, and asks for an evaluation there.
#include <fstream>

#include <sslrun/hook.hpp>

namespace {

struct Teller {
  int64_t at{};
  std::string name;
  std::string member;
  std::string url;
  std::vector<int64_t> sizes;
  sslrun::WritesEach family;
  sslrun::host::LogImage log_image;
  sslrun::host::LogHistogram log_histogram;
  sslrun::host::LogText log_text;
  sslrun::host::Evaluate evaluate;
  sslrun::host::AddResult add_result;
  sslrun::host::Results results;
  sslrun::host::Config config;
  sslrun::host::Summary summary;
  sslrun::host::HttpRequest http_request;
  sslrun::host::HttpResponse http_response;

  int64_t request = 0;

  void on_step(const sslrun::Run& run) {
    family.set(member, static_cast<double>(run.step));
    if (run.step != at) return;
    log_image(name, std::vector<float>{0, 0.5, 1, 1, 0.5, 0}, 2, 3);
    log_histogram("spread", std::vector<float>{1, 2, 2, 5, __builtin_nanf("")});
    log_text("note", "<script>alert</script>");
    evaluate("on cue");
    add_result("told.txt");
    add_result("never-written.txt");
    if (!url.empty()) request = http_request("PUT", url, {"X-Token: 7"}, "hello");
  }

  void on_end(const sslrun::Run& run) const {
    std::ofstream file(std::string(run.out_dir) + "/told.txt");
    for (const auto& pair : config()) file << pair[0] << '=' << pair[1] << '\n';
    for (const auto& path : results()) file << "result " << path.string() << '\n';
    file << summary();
    if (request == 0) return;
    const sslrun::Response answer = http_response(request, 60);
    file << "answer " << answer.status << ' ' << answer.body << '\n';
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Teller, "teller", "1.0.0", "Gives every kind of result.",
            SSLRUN_OPTION(at, "2", ""), SSLRUN_OPTION(name, "views/first", ""), SSLRUN_OPTION(member, "50", ""),
            SSLRUN_OPTION(url, "", ""), SSLRUN_OPTION(sizes, "5, 50", ""), SSLRUN_OPTION(family, "few", "").each("sizes"),
            SSLRUN_REQUIRES(log_image), SSLRUN_REQUIRES(log_histogram), SSLRUN_REQUIRES(log_text),
            SSLRUN_REQUIRES(evaluate), SSLRUN_REQUIRES(add_result), SSLRUN_REQUIRES(results), SSLRUN_REQUIRES(config),
            SSLRUN_REQUIRES(summary), SSLRUN_REQUIRES(http_request), SSLRUN_REQUIRES(http_response),
            SSLRUN_ON(on_step), SSLRUN_ON(on_end))
// clang-format on

// Writes one line of JSON per step. No step appears twice, whatever was written before a resume.
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include <sslrun/hook.hpp>

#include "../whole_file.hpp"

namespace {

constexpr std::string_view kLineStart = "{\"step\":";

// The shortest text that reads back as the same number. JSON has no NaN. A JSON library would change the file
// in the middle of a resumed run: nlohmann's writes 1000 as 1000.0.
std::string json_number(double value) {
  char text[32];
  return std::isfinite(value) ? std::string(text, std::to_chars(text, std::end(text), value).ptr) : "null";
}

bool starts_with(const std::filesystem::path& path, const std::string& text) {
  std::string start(text.size(), '\0');
  return std::ifstream(path).read(start.data(), std::ssize(start)) && start == text;
}

struct Metrics {
  sslrun::host::Metrics metrics;

  std::filesystem::path path;
  std::ofstream file;
  uintmax_t size = 0;
  int64_t last_step = 0;  // of the last line, which starts at `last_offset`
  uintmax_t last_offset = 0;
  bool line_due = false;

  // Drops the lines of steps that will be made again, and one that a kill cut short. Lines that someone else has put
  // there stay. The last step's line comes last, since it may be written again.
  void on_start(const sslrun::Run& run) {
    path = std::filesystem::path(run.out_dir) / "metrics.jsonl";
    std::ifstream earlier(path);
    std::string kept;
    std::string last_line;
    std::string others;  // since that line
    for (std::string line; std::getline(earlier, line);) {
      const bool is_own = line.starts_with(kLineStart);
      const int64_t step = is_own ? std::strtoll(line.c_str() + kLineStart.size(), nullptr, 10) : 0;
      if (step > run.step || (earlier.eof() && !line.ends_with('}') && (is_own || kLineStart.starts_with(line))))
        continue;
      if (is_own) {
        kept += std::exchange(last_line, line + "\n") + std::exchange(others, "");
        last_step = step;
      } else {
        others += line + "\n";
      }
    }
    kept += others;
    last_offset = kept.size();
    kept += last_line;
    size = kept.size();
    // It stays the same file where it can, for whoever follows it with tail -f.
    if (starts_with(path, kept)) {
      std::filesystem::resize_file(path, size);
    } else {
      write_whole_file(run, "metrics.jsonl", kept);
    }
    file.open(path, std::ios::app);
    check();
  }

  // The line waits for the safe point, since an evaluation may still add to it.
  void on_step(const sslrun::Run& /*run*/) { line_due = true; }
  void on_eval(const sslrun::Run& /*run*/) { line_due = true; }
  void on_epoch_end(const sslrun::Run& /*run*/) { line_due = true; }
  void on_safe_point(const sslrun::Run& run) { write_line(run); }
  void on_end(const sslrun::Run& run) { write_line(run); }

  void write_line(const sslrun::Run& run) {
    if (!std::exchange(line_due, false)) return;
    if (run.step == last_step) {  // a resume has repeated this step's evaluation
      size = last_offset;
      std::filesystem::resize_file(path, size);
    }
    std::string line = std::string(kLineStart) + std::to_string(run.step) + ",\"epoch\":" + std::to_string(run.epoch);
    // The host allows no character in a metric's name that JSON would need escaped.
    for (const auto& metric : metrics()) {
      line += ",\"" + metric[0].as<std::string>() + "\":" + json_number(metric[1].as<double>());
    }
    line += "}\n";
    file << line << std::flush;
    check();
    count_line(run.step, line.size());
  }

  void count_line(int64_t step, size_t length) {
    last_step = step;
    last_offset = size;
    size += length;
  }

  void check() const {
    if (!file) throw sslrun::Error("cannot write " + path.string() + ": " + std::strerror(errno));
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Metrics, "metrics", "1.0.0", "Writes every metric to metrics.jsonl as the run goes.",
            SSLRUN_REQUIRES(metrics),
            SSLRUN_OUTPUT("metrics.jsonl"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_epoch_end),
            SSLRUN_ON(on_safe_point), SSLRUN_ON(on_end))
// clang-format on

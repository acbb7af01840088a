// A trace in Chrome's JSON format, which Perfetto opens. Times are whole microseconds, so spans nest exactly.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

inline std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return json + '"';
}

class Trace {
 public:
  void span(std::string_view name, int64_t start, int64_t end, int64_t step) {
    add(name, start, R"("ph":"X","dur":)" + std::to_string(end - start) + R"(,"args":{"step":)" + std::to_string(step));
  }

  void counter(std::string_view name, int64_t time, double value) {
    add(name, time, R"("ph":"C","args":{"value":)" + std::to_string(value));
  }

  bool is_full() const { return events_.size() >= kMaxBytes; }

  std::string json() const {
    return R"({"traceEvents":[{"name":"process_name","ph":"M","pid":1,"args":{"name":"ssl-run"}})" + events_ + "]}\n";
  }

 private:
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  void add(std::string_view name, int64_t time, const std::string& rest) {
    if (is_full()) return;
    events_ +=
        ",\n{\"name\":" + json_string(name) + R"(,"pid":1,"tid":1,"ts":)" + std::to_string(time) + ',' + rest + "}}";
  }

  std::string events_;
};

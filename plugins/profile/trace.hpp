// A trace in Chrome's JSON format, which Perfetto opens. Times are whole microseconds, so spans nest exactly.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

using Json = nlohmann::ordered_json;

inline std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Events are kept as text, which takes far less memory.
class Trace {
 public:
  void span(std::string_view name, int64_t start, int64_t end, int64_t step) {
    Json span = event(name, start, "X");
    span["dur"] = end - start;
    span["args"]["step"] = step;
    add(span);
  }

  void counter(std::string_view name, int64_t time, double value) {
    Json counter = event(name, time, "C");
    counter["args"]["value"] = value;
    add(counter);
  }

  bool is_full() const { return events_.size() >= kMaxBytes; }

  std::string json() const {
    return R"({"traceEvents":[{"name":"process_name","ph":"M","pid":1,"args":{"name":"ssl-run"}})" + events_ + "]}\n";
  }

 private:
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  static Json event(std::string_view name, int64_t time, const char* phase) {
    Json event;
    event["name"] = name;
    event["pid"] = 1;
    event["tid"] = 1;
    event["ts"] = time;
    event["ph"] = phase;
    return event;
  }

  void add(const Json& event) {
    if (!is_full()) events_ += ",\n" + text_of(event);
  }

  std::string events_;
};

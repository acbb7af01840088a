// The stand-in host of testing.h, for tests in C++. Whatever fails throws sslrun::Error.
#pragma once

#include <sslrun/testing.h>

#include <memory>

#include <sslrun/hook.hpp>

namespace sslrun {

class Test {
 public:
  explicit Test(const sslrun_hook* hook = sslrun_hook_entry()) : test_(sslrun_test_new(hook), sslrun_test_free) {}

  void option(const char* name, const char* text) { check(sslrun_test_option(raw(), name, text)); }
  void set_metric(const char* name, double value) { check(sslrun_test_set_metric(raw(), name, value)); }
  Run& run() { return *sslrun_test_run(raw()); }

  // Without a shape, the tensor has one dimension.
  void set_floats(const char* name, const std::vector<float>& values, std::vector<int64_t> shape = {}) {
    fit(shape, values.size());
    check(sslrun_test_set_floats(raw(), name, values.data(), shape.data(), shape.size()));
  }

  void set_ints(const char* name, const std::vector<int64_t>& values, std::vector<int64_t> shape = {}) {
    fit(shape, values.size());
    check(sslrun_test_set_ints(raw(), name, values.data(), shape.data(), shape.size()));
  }

  template <class T>
  void answer(const char* method, T result) {
    const auto kept = std::make_shared<T>(std::move(result));
    answers_.push_back(kept);
    const sslrun_value value = detail::to_value<T>(*kept, scratch_);
    check(sslrun_test_answer(raw(), method, &value));
  }

  void fire(const char* event) { check(sslrun_test_fire(raw(), event)); }
  void restart() { check(sslrun_test_restart(raw())); }

  template <class Result = void, class... Args>
  Result call(const char* method, const Args&... args) {
    const std::array<sslrun_value, sizeof...(Args)> values{detail::to_value<Args>(args, scratch_)...};
    sslrun_value result{};
    check(sslrun_test_call(raw(), method, values.data(), values.size(), &result));
    if constexpr (!std::is_void_v<Result>) return detail::from_value<Result>(result);
  }

  std::string calls() { return sslrun_test_calls(raw()); }
  double metric(const char* name) { return sslrun_test_metric(raw(), name); }
  double factor(const char* knob) { return sslrun_test_factor(raw(), knob); }

  std::vector<float> floats(const char* name) {
    size_t count = 0;
    const float* values = sslrun_test_floats(raw(), name, &count);
    if (values == nullptr) throw Error(std::string("there is no float tensor ") + name);
    return {values, values + count};
  }

 private:
  sslrun_test* raw() { return test_.get(); }

  void check(int32_t status) {
    if (status != SSLRUN_OK) throw Error(sslrun_test_error(raw()));
  }

  static void fit(std::vector<int64_t>& shape, size_t count) {
    if (shape.empty()) shape = {static_cast<int64_t>(count)};
    int64_t elements = 1;
    for (const int64_t extent : shape) elements *= extent;
    if (elements != static_cast<int64_t>(count)) throw Error("the shape does not fit the number of values");
  }

  std::vector<std::shared_ptr<void>> answers_;
  detail::Scratch scratch_;
  std::unique_ptr<sslrun_test, void (*)(sslrun_test*)> test_;
};

}  // namespace sslrun

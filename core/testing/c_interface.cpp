// sslrun/testing.h: the stand-in host as C functions, which no exception leaves.
#include <sslrun/testing.h>

#include "core/testing/stand_in.hpp"

using core::StandIn;

struct sslrun_test {
  std::optional<StandIn> host;  // empty if the hook was refused
  sslrun_run spare_run{};
  std::string error;
  std::string calls;
};

namespace {

template <class Action>
int32_t attempt(sslrun_test* test, const Action& action) {
  if (!test->host) return SSLRUN_ERROR;
  try {
    action(*test->host);
    test->error.clear();
    return SSLRUN_OK;
  } catch (const std::exception& error) {
    test->error = error.what();
    return SSLRUN_ERROR;
  }
}

int32_t set_tensor(sslrun_test* test, const char* name, const void* values, core::Element element, const int64_t* shape,
                   size_t rank) {
  return attempt(test, [&](StandIn& host) {
    host.set_tensor(name, core::TensorView::row_major(const_cast<void*>(values), element, {shape, shape + rank}));
  });
}

}  // namespace

sslrun_test* sslrun_test_new(const sslrun_hook* hook) {
  auto* test = new sslrun_test;
  try {
    test->host.emplace(hook);
  } catch (const std::exception& error) {
    test->error = error.what();
  }
  return test;
}

void sslrun_test_free(sslrun_test* test) { delete test; }

const char* sslrun_test_error(const sslrun_test* test) { return test->error.c_str(); }

int32_t sslrun_test_option(sslrun_test* test, const char* name, const char* text) {
  return attempt(test, [&](StandIn& host) { host.set_option(name, text); });
}

int32_t sslrun_test_set_floats(sslrun_test* test, const char* name, const float* values, const int64_t* shape,
                               size_t rank) {
  return set_tensor(test, name, values, core::Element::kFloat32, shape, rank);
}

int32_t sslrun_test_set_ints(sslrun_test* test, const char* name, const int64_t* values, const int64_t* shape,
                             size_t rank) {
  return set_tensor(test, name, values, core::Element::kInt64, shape, rank);
}

int32_t sslrun_test_set_metric(sslrun_test* test, const char* name, double value) {
  return attempt(test, [&](StandIn& host) { host.set_metric(name, value); });
}

int32_t sslrun_test_answer(sslrun_test* test, const char* method, const sslrun_value* answer) {
  return attempt(test, [&](StandIn& host) { host.set_answer(method, *answer); });
}

sslrun_run* sslrun_test_run(sslrun_test* test) { return test->host ? &test->host->run : &test->spare_run; }

int32_t sslrun_test_fire(sslrun_test* test, const char* event) {
  return attempt(test, [&](StandIn& host) { host.fire(event); });
}

int32_t sslrun_test_call(sslrun_test* test, const char* method, const sslrun_value* args, size_t count,
                         sslrun_value* result) {
  return attempt(test, [&](StandIn& host) {
    const sslrun_value value = host.call(method, {args, count});
    if (result != nullptr) *result = value;
  });
}

int32_t sslrun_test_restart(sslrun_test* test) {
  return attempt(test, [](StandIn& host) { host.restart(); });
}

const char* sslrun_test_calls(sslrun_test* test) {
  test->calls = test->host ? test->host->take_calls() : "";
  return test->calls.c_str();
}

double sslrun_test_metric(sslrun_test* test, const char* name) { return test->host ? test->host->metric(name) : NAN; }

double sslrun_test_factor(sslrun_test* test, const char* knob) { return test->host ? test->host->factor(knob) : NAN; }

const float* sslrun_test_floats(sslrun_test* test, const char* name, size_t* count) {
  const std::optional<core::TensorView> tensor = test->host ? test->host->tensor(name) : std::nullopt;
  const bool found = tensor && tensor->element == core::Element::kFloat32;
  if (count != nullptr) *count = found ? static_cast<size_t>(tensor->count()) : 0;
  return found ? tensor->floats() : nullptr;
}

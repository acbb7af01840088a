// The built stock hooks, on the stand-in host.
#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <map>

#include <sslrun/testing.hpp>

#include "tests/support/build.hpp"

using Options = std::map<std::string, std::string>;

class Stock : public sslrun::Test {
 public:
  explicit Stock(const std::string& name, const Options& options = {}) : Test(load(name)) {
    for (const auto& [key, text] : options) option(key.c_str(), text.c_str());
  }

  // Moves to a step of a run in which no update was skipped.
  void go_to(int64_t step) {
    run().step = step;
    run().updates = step - 1;
    run().epoch = (step - 1) / run().steps_per_epoch + 1;
  }

  // The calls that the event made.
  std::string on(const char* event) {
    fire(event);
    return calls();
  }

  // Why the event failed, or "".
  std::string error_of(const char* event) {
    try {
      fire(event);
      return "";
    } catch (const sslrun::Error& error) {
      return error.what();
    }
  }

 private:
  static const sslrun_hook* load(const std::string& name) {
    void* library = dlopen(support::build_path("lib/sslrun/plugins/" + name + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<decltype(&sslrun_hook_entry)>(dlsym(library, "sslrun_hook_entry"))();
  }
};

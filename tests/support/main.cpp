// Runs a program's tests apart from the keys, packs, policy and hooks of whoever runs them.
#include <gmock/gmock.h>

#include <cstdlib>

#include "core/base/files.hpp"

int main(int count, char** words) {
  testing::InitGoogleMock(&count, words);
  const core::ScratchFolder home;
  setenv("SSLRUN_HOME", home.path().c_str(), 1);
  unsetenv("SSLRUN_PLUGIN_PATH");
  return RUN_ALL_TESTS();
}

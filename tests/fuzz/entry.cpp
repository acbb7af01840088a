// libFuzzer's entry point. FUZZ_TARGET names the target, so that one build serves all three.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>

#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::map<std::string, bool (*)(std::string_view)> targets = {
      {"elf", fuzz::elf}, {"manifest", fuzz::manifest}, {"config", fuzz::config}};
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target = targets.at(name != nullptr ? name : "");
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}

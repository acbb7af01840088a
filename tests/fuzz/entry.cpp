// libFuzzer's entry point. The macro FUZZ_TARGET names the target.
#include <cstdint>
#include <string_view>

namespace fuzz {
bool FUZZ_TARGET(std::string_view bytes);
}  // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}

#include "tests/support/build.hpp"

namespace support {

std::string build_path(const std::string& name) { return SSLRUN_BUILD_DIR "/" + name; }

}  // namespace support

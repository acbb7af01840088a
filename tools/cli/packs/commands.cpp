#include "tools/cli/commands.hpp"

namespace cli {

Commands pack_commands() { return {}; }

}  // namespace cli

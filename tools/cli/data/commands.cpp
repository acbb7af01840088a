#include "tools/cli/commands.hpp"

namespace cli {

Commands data_commands() { return {}; }

}  // namespace cli

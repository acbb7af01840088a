#include "tools/cli/commands.hpp"

int main(int count, char** words) { return cli::run_command_line({words, words + count}); }

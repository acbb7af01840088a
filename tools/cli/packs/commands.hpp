// The commands under `pack` and `trust`, and what they share with `inspect`.
#pragma once

#include "core/packs/pack.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

int pack_build(const Arguments& arguments);
int pack_keygen(const Arguments& arguments);
int pack_sign(const Arguments& arguments);
int pack_verify(const Arguments& arguments);
int pack_install(const Arguments& arguments);
int pack_list(const Arguments& arguments);
int pack_remove(const Arguments& arguments);

int trust_add(const Arguments& arguments);
int trust_list(const Arguments& arguments);
int trust_remove(const Arguments& arguments);
int trust_revoke(const Arguments& arguments);

core::Json describe_pack(const core::packs::Pack& pack);
void print_pack(const core::packs::Pack& pack);

// Refuses a file that cannot be read, or is too large to be a key.
std::string read_key_file(const std::string& path);

}  // namespace cli

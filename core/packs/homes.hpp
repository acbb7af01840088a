// The folders that hold keys, policies and packs. Each may have trust.yaml, policy.yaml and packs/.
#pragma once

#include <vector>

#include "core/base/files.hpp"

namespace core::packs {

// $SSLRUN_HOME, or ssl-run in the user's data folder. It is the only one that commands write to. Refuses if no variable
// tells where it is.
fs::path user_home();

// The site's, and then the user's. No variable has a say in the site's: /etc/ssl-run, and etc/ssl-run in the install.
std::vector<fs::path> all_homes();

}  // namespace core::packs

#pragma once

#include <array>

#include "tests/support/workspace.hpp"

namespace support {

constexpr std::array kLaterFolders = {"v2", "v3", "v4"};

// A workspace with a copy of tests/compatibility/v1 and of the frozen pack. What was frozen later is in folders of it.
class Version1 : public Workspace {
 protected:
  Version1() {
    for (const char* folder : {"/tests/packs/v1", "/tests/compatibility/v1"}) {
      fs::copy(SSLRUN_SOURCE_DIR + std::string(folder), path(),
               fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    }
    for (const std::string later : kLaterFolders)
      fs::copy(SSLRUN_SOURCE_DIR "/tests/compatibility/" + later, path(later), fs::copy_options::recursive);
    // The run had these links, which tools that read every file of the repository would stumble over.
    fs::create_directory_symlink("step-4", path("run/checkpoints/best"));
    fs::create_directory_symlink("step-5", path("run/checkpoints/last"));
  }

  Finished user(const Words& arguments) const { return ssl_run(arguments, {"SSLRUN_HOME=" + home_}); }

  // From here on the user has the stored trust and policy too.
  void install_frozen_pack() {
    home_ = "home";
    ASSERT_THAT(user({"pack", "install", "./frozen"}), Exits(0));
  }

 private:
  std::string home_ = "empty-home";
};

}  // namespace support

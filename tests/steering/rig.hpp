// Runs with steer.cpp, and what it saw.
#pragma once

#include <sstream>

#include "tests/ranks/rig.hpp"
#include "tests/support/cues.hpp"

namespace support {

using Numbers = std::vector<double>;

// Flags that load a test hook or an example, with options such as "knob: image_size, factors: [0.5]".
inline Words hook(const std::string& name, const std::string& options = "") {
  return Words{"--plugins", test_hook(name)} + sets({"plugins." + name + "={" + options + "}"});
}

inline const Words kQuick = {"--no-rehearsal", "--set", "eval=off"};
inline const Words kEachStep = sets({"plugins.checkpoint={every_steps: 1, keep: 0}"});
inline const Words kTinyVit =
    sets({"trunk={name: vit_tiny, widths: , patch_size: 4, width: 8, depth: 2, heads: 2, drop_path: 0.3}"});

class Steering : public Ranks {
 protected:
  // The "values" or the "shape" of a tensor, each time that it was seen.
  std::vector<Numbers> seen_of(const std::string& name, const std::string& out = "out",
                               const std::string& field = "values") const {
    std::vector<Numbers> all;
    std::istringstream lines(read(out + "/seen-0.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      if (const Json entry = Json::parse(line); entry["name"] == name) all.push_back(entry[field]);
    }
    return all;
  }

  // Of a run with kEachStep.
  std::vector<float> at_step(int step, const std::string& name, const std::string& out = "out") const {
    return tensor(out + "/checkpoints/step-" + std::to_string(step), name);
  }

  // It is interrupted within the first epoch, at its end, and within the second, and has other workers each time.
  void expect_exact_resume(const Words& flags) const {
    ASSERT_THAT(train(flags + cues(""), "whole"), Exits(0, "rehearsed"));
    const Words broken = flags + cues("on_forward 2 term, on_forward 4 term 2, on_forward 6 term 3");
    for (int workers = 1; const int status : {75, 75, 75, 0}) {
      ASSERT_THAT(
          train(broken + Words{"--no-rehearsal"} + sets({"data.workers=" + std::to_string(workers++)}), "broken"),
          Exits(status));
    }
    EXPECT_EQ(fingerprint("broken"), fingerprint("whole"));
  }

  void expect_same_when_sharded(const Words& flags) const {
    ASSERT_THAT(train(flags + kQuick, "one"), Exits(0));
    ASSERT_THAT(train(flags + sets({"eval=off"}) + sharded(2), "two"), Exits(0));
    expect_same_state("two", "one");
  }
};

}  // namespace support

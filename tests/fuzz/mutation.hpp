// Runs a fuzz target in a test, on seeded mutations of a real input. Link rapidcheck.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace fuzz {

inline size_t below(size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit)); }

// Edits fall within the first `reach` bytes.
inline std::string mutated(std::string bytes, size_t reach) {
  using namespace std::string_literals;
  const std::string letters = "\0\x01\xff\n:,{}[]&*!=.()-_ 09ae\"'#"s;
  for (size_t edits = 1 + below(4); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = below(std::min(reach, bytes.size()));
    switch (below(8)) {
      case 0: bytes.erase(at, below(20)); break;
      case 1: bytes.insert(at, bytes.substr(below(bytes.size()), below(40))); break;
      default: bytes[at] = letters[below(letters.size())];
    }
  }
  return bytes;
}

// The target accepts `sound`, and of its mutations accepts some and refuses some.
inline void survives_mutation(const std::function<bool(std::string_view)>& target, const std::string& sound,
                              size_t reach = SIZE_MAX) {
  ASSERT_TRUE(target(sound));
  std::map<bool, int> outcomes;
  setenv("RC_PARAMS", "seed=1 max_success=2000", 0);
  EXPECT_TRUE(rc::check([&] { ++outcomes[target(mutated(sound, reach))]; }));
  EXPECT_GT(outcomes[true], 0);
  EXPECT_GT(outcomes[false], 0);
}

}  // namespace fuzz

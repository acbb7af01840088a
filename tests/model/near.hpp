#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "tests/engine/rig.hpp"

namespace core {

// The error of all the tensors together is relative to their norm. A NaN is near nothing.
inline testing::AssertionResult is_near(const Snapshot& found, const Snapshot& expected, double tolerance) {
  if (expected.empty() || keys_of(found) != keys_of(expected)) return testing::AssertionFailure() << "other tensors";
  double errors = 0;
  double squares = 0;
  for (const auto& [name, values] : expected) {
    const Values& other = found.at(name);
    if (other.size() != values.size()) return testing::AssertionFailure() << name << " has another size";
    for (size_t i = 0; i < values.size(); ++i) {
      errors += std::pow(other[i] - values[i], 2);
      squares += std::pow(values[i], 2);
    }
  }
  const double error = std::sqrt(errors / squares);
  return testing::AssertionResult(error <= tolerance) << "off by " << error;
}

}  // namespace core

#undef NDEBUG
#include <cassert>
#include <cmath>

#include <sslrun/testing.hpp>

static bool near(double found, double expected) { return std::abs(found - expected) < 1e-3; }

int main() {
  sslrun::Test test;
  test.option("weight", "2");
  // The first column has a deviation of 0.5, and the second of 3.
  test.set_floats("outputs.features", {0, 0, 1, 6}, {2, 2});
  test.fire("on_loss");
  assert(near(test.floats("added.loss")[0], 0.5));

  // Descent pushes the first column's values apart, and leaves the second's alone.
  const std::vector<float> gradient = test.floats("added.outputs.features");
  assert(near(gradient[0], 0.5) && near(gradient[2], -0.5));
  assert(gradient[1] == 0 && gradient[3] == 0);
}

#undef NDEBUG
#include <cassert>

#include <sslrun/testing.hpp>

// The calls that the hook makes in a step with this loss.
static std::string step(sslrun::Test& test, double loss) {
  test.run().loss = loss;
  test.fire("on_backward");
  return test.calls();
}

int main() {
  sslrun::Test test;
  test.option("ratio", "3");
  assert(step(test, 1.0).empty());
  assert(step(test, 2.5).empty());

  // The mean outlives a resume.
  test.restart();
  assert(step(test, 9.0) == "checkpoint_model(\"jump\")\n");
}

// A folder in which a test is a user: generated images, a tiny config, and the real ssl-run.
#pragma once

#include <gmock/gmock.h>

#include "core/base/json.hpp"
#include "tests/support/process.hpp"

namespace support {

using core::Json;

// The program, and a hook that was built with add_test_hook.
std::string ssl_run_path();
std::string test_hook(const std::string& name);

// An IDX file of unsigned bytes.
std::string idx(const std::vector<int>& extents, const std::string& values);

// A gzip member.
// The four classes of the generated images: thin or wide stripes, across or down.
bool is_on_stripe(int label, int row, int column);

std::string gzipped(const std::string& bytes);

Words operator+(Words first, const Words& then);

// It starts with train-images-idx3-ubyte (64 grey images of 12x12, in 4 classes), test-images-idx3-ubyte (24), their
// labels, and run.yaml: a tiny model in fp32 on one thread, 2 epochs of 4 steps of 16 images, with both evaluations.
class Workspace : public testing::Test {
 protected:
  Workspace();

  fs::path path(const std::string& name = "") const { return folder_.path() / name; }
  bool exists(const std::string& name) const { return fs::exists(path(name)); }
  std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& text) const;

  // The names in a folder, sorted; none if it does not exist.
  Words list(const std::string& name) const;

  // PREFIX-images-idx3-ubyte and its labels. Each class has stripes of its own.
  void write_images(const std::string& prefix, int count, int side = 12, unsigned seed = 1) const;

  Finished ssl_run(const Words& arguments, const Words& variables = {}) const;

  // ssl-run run.yaml --out OUT ARGUMENTS...
  static Words train_command(const Words& arguments = {}, const std::string& out = "out");
  Finished train(const Words& arguments = {}, const std::string& out = "out") const;

  Json summary(const std::string& out = "out") const;
  std::vector<Json> metrics(const std::string& out = "out") const;

  // One value for each line of metrics.jsonl that has it; NaN for null.
  std::vector<double> column(const std::string& metric, const std::string& out = "out") const;

  // A tensor of a checkpoint, or of an output folder's newest, in index order.
  std::vector<float> tensor(const std::string& checkpoint, const std::string& name) const;

  // Of the last checkpoint's tensors and hook state, and of metrics.jsonl without the speeds. Runs that are the same
  // bit for bit have the same.
  std::string fingerprint(const std::string& out = "out") const;

 private:
  core::ScratchFolder folder_;
};

// EXPECT_THAT(train(), Exits(2, "some text", "more")): the status, and texts that stdout or stderr must hold.
testing::Matcher<const Finished&> exits_with(int status, const Words& texts);

template <class... Texts>
testing::Matcher<const Finished&> Exits(int status, const Texts&... texts) {
  return exits_with(status, {std::string(texts)...});
}

}  // namespace support

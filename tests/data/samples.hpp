// Images for tests, and ways to read them back.
#pragma once

#include "core/data/dataset.hpp"
#include "tests/data/reference.hpp"
#include "tests/support/workspace.hpp"

namespace support {

// A file or folder under tests/data/files.
fs::path sample_path(const std::string& name);
std::string sample(const std::string& name);

// A PNG of 16x12 colour pixels that no other number gives.
std::string numbered_png(int number);

// A .npy file, as in npy("<f4", "(2, 5, 5)", values).
std::string npy(const std::string& type, const std::string& shape, const std::string& values);

reference::Picture decoded(const core::StoredImage& stored);
reference::Picture decoded(const core::Dataset& data, int64_t index);

// "NAME=CLASS" for each image, or its name alone.
Words listing(const core::Dataset& data);

class Images : public Workspace {
 protected:
  // FOLDER/CLASS/N.png, with N counted through from 10.
  void write_classes(const std::string& folder, const Words& classes, int each) const;

  // `sets` are as for --set.
  std::unique_ptr<core::Dataset> open(const std::string& name, const Words& sets = {}) const;

  // What opening it is refused with, or nothing.
  std::string refusal_of(const std::string& name) const;

  // Runs in the workspace, and must go well.
  void shell(const std::string& command) const;
};

}  // namespace support

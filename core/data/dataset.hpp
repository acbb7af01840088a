// Where images come from.
#pragma once

#include <memory>

#include "core/config/keys.hpp"

namespace core {

struct ImageShape {
  int64_t height;
  int64_t width;
  int64_t channels;
};

struct Image {
  const uint8_t* pixels;  // [height, width, channels]
  ImageShape shape;
};

// Opening one checks what is cheap to check. `load` reads the rest, and refuses what is damaged; after it, images and
// labels may be asked for from any thread.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual ImageShape shape() const = 0;

  // Why there are no labels; empty if there are.
  virtual std::string why_unlabelled() const = 0;

  // Of the images' content, wherever they lie and however they are packed.
  virtual std::string identity() const = 0;

  virtual std::vector<fs::path> files() const = 0;

  virtual void load() = 0;
  virtual Image image(int64_t index) const = 0;
  virtual int64_t label(int64_t index) const = 0;  // -1 without labels
  virtual std::string name(int64_t index) const = 0;
};

// `setting` is data.train or data.test. Refuses data that is missing, cut off or of an unknown kind.
std::unique_ptr<Dataset> open_dataset(const Setting& setting);

}  // namespace core

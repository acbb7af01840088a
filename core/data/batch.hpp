// A batch of views, and the memory behind it.
#pragma once

#include "core/base/tensor_view.hpp"
#include "core/data/views/transform.hpp"

namespace core {

struct Batch {
  std::vector<TensorView> views;                     // each [rows, channels, size, size], channels-last
  std::vector<std::optional<ByteScaling>> scalings;  // for each view; there is one where the view is of bytes
  std::vector<int64_t> indices;                      // for each row
  std::vector<int64_t> labels;
};

// [images, channels, size, size], channels-last.
TensorView as_images(void* data, int64_t count, InputFormat format, Element element = Element::kFloat32);

// Some rows of a batch's view.
TensorView rows_of(const TensorView& view, int64_t first, int64_t count);

// What the loaders fill. Different threads may fill different rows.
class BatchBuffer {
 public:
  BatchBuffer(const std::vector<ViewTransform>& transforms, int64_t rows);

  Batch& batch() { return batch_; }

  // Makes it a batch of so many rows, up to those that it was made for.
  void resize(int64_t rows);

  // Puts the image `index` in the row. Throws BadImage.
  void fill(int64_t row, const Dataset& data, int64_t index, SampleKey key);

  void move_row(int64_t from, int64_t to);

 private:
  const std::vector<ViewTransform>& transforms_;
  std::vector<char*> outputs_;
  Batch batch_;
};

}  // namespace core

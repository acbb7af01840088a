#include "core/data/batch.hpp"

#include <cstring>

namespace core {

TensorView as_images(void* data, int64_t count, InputFormat format, Element element) {
  return {data,
          element,
          {count, format.channels, format.size, format.size},
          {format.floats(), 1, format.size * format.channels, format.channels}};
}

TensorView rows_of(const TensorView& view, int64_t first, int64_t count) {
  TensorView part = view;
  part.shape.at(0) = first;
  part.data = static_cast<char*>(view.data) + part.bytes();
  part.shape[0] = count;
  return part;
}

BatchBuffer::BatchBuffer(const std::vector<ViewTransform>& transforms, int64_t rows) : transforms_(transforms) {
  for (const ViewTransform& transform : transforms) {
    const auto memory = std::make_shared<Buffer>();
    outputs_.push_back(memory->hold(rows * transform.bytes()));
    batch_.views.push_back(as_images(outputs_.back(), rows, transform.format(),
                                     transform.scaling() ? Element::kUInt8 : Element::kFloat32));
    batch_.views.back().owner = memory;
    batch_.scalings.push_back(transform.scaling());
  }
  resize(rows);
}

void BatchBuffer::resize(int64_t rows) {
  for (TensorView& view : batch_.views) view.shape[0] = rows;
  batch_.indices.resize(static_cast<size_t>(rows));
  batch_.labels.resize(static_cast<size_t>(rows));
}

void BatchBuffer::fill(int64_t row, const Dataset& data, int64_t index, SampleKey key) {
  make_views(data, index, transforms_, key, outputs_, row);
  batch_.indices[row] = index;
  batch_.labels[row] = data.label(index);
}

void BatchBuffer::move_row(int64_t from, int64_t to) {
  if (from == to) return;
  for (size_t view = 0; view < transforms_.size(); ++view) {
    const int64_t bytes = transforms_[view].bytes();
    std::memcpy(outputs_[view] + (to * bytes), outputs_[view] + (from * bytes), static_cast<size_t>(bytes));
  }
  batch_.indices[to] = batch_.indices[from];
  batch_.labels[to] = batch_.labels[from];
}

}  // namespace core

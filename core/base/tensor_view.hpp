// A tensor that belongs to someone else, and the maths that the host does on one in its own memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace core {

using Shape = std::vector<int64_t>;

// Bytes are only for images on their way to a GPU; none of the maths below takes them.
enum class Element { kFloat32, kInt64, kUInt8 };

// The elements fill one block, without gaps, in the order that the strides give.
struct TensorView {
  static constexpr int kHost = -1;
  void* data = nullptr;
  Element element = Element::kFloat32;
  Shape shape{};
  Shape strides{};                // in elements
  int device = kHost;             // or the number of a GPU
  std::shared_ptr<void> owner{};  // if it is set, a copy of it keeps the memory allocated

  static TensorView row_major(void* data, Element element, Shape shape);

  int64_t count() const;
  size_t bytes() const;
  bool is_row_major() const;
  float* floats() const { return static_cast<float*>(data); }
  int64_t* ints() const { return static_cast<int64_t*>(data); }
};

// How a tensor that each rank holds relates to the one that a single rank would hold.
struct Sharding {
  enum Kind {
    kWhole,  // every rank has the same
    kShard,  // a run of the whole's first axis, perhaps an empty one
    kRows,   // the rows of this rank's images, view after view
  };

  Kind kind = kWhole;
  Shape whole{};       // of a shard
  int64_t offset = 0;  // of a shard, in elements
};

// Whether the two have the same shape and type of element. `copy` and `lerp` need that; their strides may differ.
bool alike(const TensorView& a, const TensorView& b);
void copy(const TensorView& to, const TensorView& from);

// A weight of 1 is an exact copy, even over a NaN. Integers are copied.
void lerp(const TensorView& to, const TensorView& towards, double weight);

// These pass over integers.
bool is_finite(const TensorView& tensor);
double sum_of_squares(const TensorView& tensor);
void scale(const TensorView& tensor, double factor);

}  // namespace core

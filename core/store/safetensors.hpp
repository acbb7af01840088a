// The safetensors format: eight bytes that give the size of a JSON header, the header, and the tensors' bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/files.hpp"
#include "core/base/memory.hpp"

namespace core {

struct SafeTensors {
  std::map<std::string, TensorView> tensors{};      // F32 and I64
  std::map<std::string, std::string_view> blobs{};  // U8
};

// A tensor as any writer may have stored it, and so perhaps not aligned.
struct StoredTensor {
  std::string type;  // such as F32 or BF16
  Shape shape;
  std::string_view bytes;
  Shape strides{};  // in elements; none if it is row-major

  // If there are any, it is their values one after another, and has no bytes of its own. One without bytes is zeros.
  std::vector<StoredTensor> parts{};

  int64_t count() const { return TensorView{.shape = shape}.count(); }
};

// Of any type. Where that is a float's or I64, the shape fits the bytes. Throws as decode_safetensors does.
std::map<std::string, StoredTensor> list_safetensors(std::string_view bytes);

// A whole file. Tensors are written row-major, whatever their strides.
std::string encode_safetensors(const SafeTensors& content);

// Gives a tensor's values, in host memory, when its turn comes. The order of the turns depends on the content alone.
using Fetch = std::function<OwnedTensor(const std::string& name)>;

// With `fetch`, the content's tensors need only have their types and shapes.
void stream_safetensors(const SafeTensors& content, const Fetch& fetch, const Sink& sink);

// The result points into `bytes`, which must be aligned to 8, and is not to be written to. Throws a std::exception for
// bytes that are not such a file.
SafeTensors decode_safetensors(std::string_view bytes);

}  // namespace core

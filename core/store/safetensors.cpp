#include "core/store/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/base/json.hpp"

namespace core {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kPrefix = sizeof(uint64_t);
constexpr size_t kMaxHeaderBytes = 16 << 20;

void require(bool holds, const std::string& fault) {
  if (!holds) throw std::runtime_error(fault);
}

StoredTensor decode_entry(const std::string& name, const Json& entry, std::string_view body) {
  static const std::map<std::string, double> widths = {{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8}};
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
  require(begin <= end && end <= body.size(), "it is cut off before the end of " + name);
  StoredTensor tensor{entry.at("dtype"), entry.at("shape").get<Shape>(), body.substr(begin, end - begin)};
  if (!widths.contains(tensor.type)) return tensor;
  double size = widths.at(tensor.type);
  for (const int64_t extent : tensor.shape) size *= extent >= 0 ? static_cast<double>(extent) : NAN;
  require(size == static_cast<double>(tensor.bytes.size()), "the shape of " + name + " does not fit its bytes");
  return tensor;
}

}  // namespace

void stream_safetensors(const SafeTensors& content, const Fetch& fetch, const Sink& sink) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  std::vector<const std::string*> order;
  size_t size = 0;
  const auto list = [&](const std::string& name, const char* type, const Shape& shape, size_t bytes) {
    header[name] = {{"dtype", type}, {"shape", shape}, {"data_offsets", {size, size + bytes}}};
    size += bytes;
  };
  // The widest first, so that each is aligned though the format allows no gaps.
  for (const Element element : {Element::kInt64, Element::kFloat32}) {
    for (const auto& [name, tensor] : content.tensors) {
      if (tensor.element != element) continue;
      list(name, element == Element::kInt64 ? "I64" : "F32", tensor.shape, tensor.bytes());
      order.push_back(&name);
    }
  }
  for (const auto& [name, blob] : content.blobs) list(name, "U8", {std::ssize(blob)}, blob.size());

  std::string text = header.dump();
  text.resize((text.size() + kPrefix - 1) / kPrefix * kPrefix, ' ');
  const uint64_t header_size = text.size();
  sink(text.insert(0, reinterpret_cast<const char*>(&header_size), kPrefix));
  for (const std::string* name : order) {
    OwnedTensor tensor = fetch ? fetch(*name) : OwnedTensor{content.tensors.at(*name)};
    if (!tensor.view.is_row_major()) {
      const OwnedTensor strided = std::exchange(tensor, make_tensor(tensor.view.element, tensor.view.shape));
      copy(tensor.view, strided.view);
    }
    sink({static_cast<const char*>(tensor.view.data), tensor.view.bytes()});
  }
  for (const auto& [name, blob] : content.blobs) sink(blob);
}

std::string encode_safetensors(const SafeTensors& content) {
  std::string file;
  stream_safetensors(content, {}, [&](std::string_view part) { file += part; });
  return file;
}

std::map<std::string, StoredTensor> list_safetensors(std::string_view bytes) {
  uint64_t header_size = 0;
  require(bytes.size() >= kPrefix, "it is cut off within its header");
  std::memcpy(&header_size, bytes.data(), kPrefix);
  require(header_size <= kMaxHeaderBytes, "its header is past the limit of 16 MiB");
  require(header_size <= bytes.size() - kPrefix, "it is cut off within its header");
  const Json header = parse_json(bytes.substr(kPrefix, header_size));
  std::map<std::string, StoredTensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") tensors[name] = decode_entry(name, entry, bytes.substr(kPrefix + header_size));
  }
  return tensors;
}

SafeTensors decode_safetensors(std::string_view bytes) {
  SafeTensors content;
  for (const auto& [name, stored] : list_safetensors(bytes)) {
    if (stored.type == "U8") {
      content.blobs[name] = stored.bytes;
      continue;
    }
    require(!stored.bytes.empty(), name + " is empty");
    const bool is_float = stored.type == "F32";
    require(is_float || stored.type == "I64", name + " is of type " + stored.type + ", expected F32, I64 or U8");
    require(reinterpret_cast<uintptr_t>(stored.bytes.data()) % (is_float ? sizeof(float) : sizeof(int64_t)) == 0,
            name + " is not aligned");
    content.tensors[name] = TensorView::row_major(const_cast<char*>(stored.bytes.data()),
                                                  is_float ? Element::kFloat32 : Element::kInt64, stored.shape);
  }
  return content;
}

}  // namespace core

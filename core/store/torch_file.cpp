#include "core/store/torch_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/base/install_paths.hpp"
#include "core/base/shared_library.hpp"

namespace core {
namespace {

constexpr std::string_view kZipStart = "PK\3\4";
constexpr int kMostNesting = 8;
constexpr size_t kMostKeyBytes = 512;
constexpr size_t kMostDimensions = 8;

const ZipModule& zip_module() {
  return *static_cast<const ZipModule*>(load_symbol(install_root() / "lib/sslrun/zip.so", "sslrun_zip"));
}

struct StorageType {
  const char* name;  // as safetensors has it
  size_t width;
};

StorageType storage_type(const std::string& global) {
  static const std::map<std::string, StorageType> known = {
      {"torch.FloatStorage", {"F32", 4}},     {"torch.DoubleStorage", {"F64", 8}}, {"torch.HalfStorage", {"F16", 2}},
      {"torch.BFloat16Storage", {"BF16", 2}}, {"torch.LongStorage", {"I64", 8}},   {"torch.IntStorage", {"I32", 4}},
      {"torch.ShortStorage", {"I16", 2}}};
  const auto found = known.find(global);
  return found != known.end() ? found->second : StorageType{"U8", 1};
}

class TorchFileReader {
 public:
  TorchFile read(std::string_view bytes) {
    const size_t root = bytes.starts_with(kZipStart) ? open_archive(bytes) : open_legacy(bytes);
    file_.instance_of = objects_[root].kind == PyObject::Kind::kDict ? objects_[root].text : "";
    add_tensors(root, "", 0);
    return std::move(file_);
  }

 private:
  static void require(bool holds, const std::string& fault) {
    if (!holds) throw std::runtime_error(fault);
  }

  const PyObject& item(const PyObject& object, size_t index) const {
    require(index < object.items.size(), "its pickle describes a tensor in part");
    return objects_[object.items[index]];
  }

  size_t open_archive(std::string_view bytes) {
    const auto content = std::make_shared<ZipContent>();
    zip_module().read(bytes, *content);
    file_.memory = content;
    std::string_view pickle;
    for (const auto& [path, member] : content->members) {
      const std::string name = path.substr(path.find('/') + 1);
      if (name == "data.pkl") pickle = member;
      if (name.starts_with("data/")) storages_[name.substr(name.find('/') + 1)] = member;
      require(name != "constants.pkl", "it is a TorchScript module, which trunk.file takes");
      require(name != "byteorder" || member == "little", "it was written on a big-endian machine");
    }
    require(!pickle.empty(), "it is a zip archive without a data.pkl");
    return read_pickle(pickle, objects_);
  }

  // Three pickles about the format, the content, the storages' keys, and then each storage after its length.
  size_t open_legacy(std::string_view bytes) {
    std::array<size_t, 5> roots{};
    for (size_t& root : roots) root = read_pickle(bytes, objects_);
    std::map<std::string, size_t> widths;
    for (const PyObject& object : objects_) {
      if (object.kind == PyObject::Kind::kPersistent && item(object, 0).text == "storage")
        widths[item(object, 2).text] = storage_type(item(object, 1).text).width;
    }
    for (const size_t key : objects_[roots[4]].items) {
      const size_t width = std::max<size_t>(widths[objects_[key].text], 1);
      uint64_t count = 0;
      require(bytes.size() >= sizeof count, "it is cut off within its tensors");
      std::memcpy(&count, bytes.data(), sizeof count);
      require(count <= (bytes.size() - sizeof count) / width, "it is cut off within its tensors");
      storages_[objects_[key].text] = bytes.substr(sizeof count, count * width);
      bytes.remove_prefix(sizeof count + (count * width));
    }
    return roots[3];
  }

  void add_tensors(size_t place, const std::string& name, int depth) {
    const PyObject* object = &objects_[place];
    if (object->kind == PyObject::Kind::kCall && object->text.starts_with("torch._utils._rebuild_parameter"))
      object = &item(*object, 0);
    if (object->kind == PyObject::Kind::kCall && object->text.starts_with("torch._utils._rebuild_tensor"))
      file_.tensors[name] = tensor_from(*object, name);
    if (object->kind != PyObject::Kind::kDict || depth == kMostNesting || !visited_.insert(place).second) return;
    for (size_t i = 0; i + 1 < object->items.size(); i += 2) {
      const std::string& key = item(*object, i).text;
      if (key.empty() || name.size() + key.size() > kMostKeyBytes) continue;
      add_tensors(object->items[i + 1], name.empty() ? key : fmt::format("{}.{}", name, key), depth + 1);
    }
  }

  Shape extents_of(const PyObject& tuple) const {
    require(tuple.items.size() <= kMostDimensions, "a tensor is past the limit of 8 dimensions");
    Shape extents;
    for (const size_t each : tuple.items) extents.push_back(objects_[each].number);
    return extents;
  }

  // The call's arguments are a storage, an offset, the shape and the strides.
  StoredTensor tensor_from(const PyObject& call, const std::string& name) const {
    const PyObject& storage = item(call, 0);
    const auto [type, width] = storage_type(item(storage, 1).text);
    const auto found = storages_.find(item(storage, 2).text);
    StoredTensor tensor{type, extents_of(item(call, 2)), {}, extents_of(item(call, 3))};
    const int64_t offset = item(call, 1).number;
    const std::string fault = "the shape of " + name + " does not fit its bytes";
    require(found != storages_.end() && tensor.shape.size() == tensor.strides.size() && offset >= 0, fault);
    double count = 1;
    double span = 1;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      require(tensor.shape[axis] >= 0 && tensor.strides[axis] >= 0, fault);
      count *= static_cast<double>(tensor.shape[axis]);
      span += static_cast<double>(tensor.shape[axis] - 1) * static_cast<double>(tensor.strides[axis]);
    }
    if (count == 0) return {type, {0}, {}};
    const size_t stored = found->second.size() / width;
    require(count < 0x1p40 && static_cast<double>(offset) + span <= static_cast<double>(stored), fault);
    tensor.bytes = found->second.substr(offset * width, static_cast<size_t>(span) * width);
    return tensor;
  }

  std::vector<PyObject> objects_;
  std::map<std::string, std::string_view> storages_;
  std::set<size_t> visited_;
  TorchFile file_;
};

std::string pickled_integer(int64_t value) {
  return std::string("\x8a\x08").append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string pickled_text(const std::string& text) {
  const auto size = static_cast<uint32_t>(text.size());
  return std::string("X").append(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

std::string pickled_tuple(const Shape& extents) {
  std::string text = "(";
  for (const int64_t extent : extents) text += pickled_integer(extent);
  return text + "t";
}

}  // namespace

bool is_torch_file(std::string_view bytes) {
  return bytes.starts_with(kZipStart) || bytes.starts_with("\x80\2\x8a\n\x6c\xfc");
}

TorchFile read_torch_file(std::string_view bytes) { return TorchFileReader().read(bytes); }

void stream_torch_file(const std::map<std::string, TensorView>& tensors, const Sink& sink) {
  ZipMembers members = {{"archive/data.pkl", ""}, {"archive/byteorder", "little"}, {"archive/version", "3\n"}};
  std::string pickle = "\x80\2}(";
  for (const auto& [name, tensor] : tensors) {
    const std::string key = std::to_string(members.size());
    members.emplace_back("archive/data/" + key,
                         std::string_view(static_cast<const char*>(tensor.data), tensor.bytes()));
    const std::string storage = fmt::format("({}ctorch\n{}Storage\n{}{}{}tQ", pickled_text("storage"),
                                            tensor.element == Element::kInt64 ? "Long" : "Float", pickled_text(key),
                                            pickled_text("cpu"), pickled_integer(tensor.count()));
    pickle += fmt::format("{}ctorch._utils\n_rebuild_tensor_v2\n({}{}{}{}", pickled_text(name), storage,
                          pickled_integer(0), pickled_tuple(tensor.shape), pickled_tuple(tensor.strides));
    pickle +=
        "\x89"
        "ccollections\nOrderedDict\n)RtR";  // it needs no gradient, and has no hooks
  }
  members.front().second = pickle += "u.";
  zip_module().write(members, sink);
}

}  // namespace core

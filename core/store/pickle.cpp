#include "core/store/pickle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace core {
namespace {

using PyKind = PyObject::Kind;

constexpr size_t kMostObjects = size_t{4} << 20;
constexpr size_t kMostNameBytes = 256;

// What the checkpoints of the usual trainers hold beside their tensors. A name that ends in a dot is all that follows.
bool is_inert(std::string_view name) {
  constexpr std::array kInert = {"torch._utils._rebuild_tensor",
                                 "torch._utils._rebuild_tensor_v2",
                                 "torch._utils._rebuild_tensor_v3",
                                 "torch._utils._rebuild_parameter",
                                 "torch._utils._rebuild_parameter_with_state",
                                 "torch.Size",
                                 "torch.device",
                                 "collections.",
                                 "builtins.set",
                                 "builtins.frozenset",
                                 "builtins.slice",
                                 "builtins.range",
                                 "builtins.xrange",
                                 "builtins.complex",
                                 "builtins.bytes",
                                 "builtins.bytearray",
                                 "_codecs.encode",
                                 "datetime.",
                                 "pathlib.PosixPath",
                                 "pathlib._local.PosixPath",
                                 "numpy.dtype",
                                 "numpy.core.multiarray.scalar",
                                 "numpy.core.multiarray._reconstruct",
                                 "numpy._core.multiarray.scalar",
                                 "numpy._core.multiarray._reconstruct",
                                 "omegaconf.",
                                 "vissl.config.",
                                 "vissl.utils.hydra_config.AttrDict",
                                 "torchvision.transforms.functional.InterpolationMode"};
  return std::ranges::any_of(
      kInert, [&](std::string_view each) { return each.ends_with('.') ? name.starts_with(each) : name == each; });
}

// Protocols 2 to 5. Python's pickletools module describes each opcode.
class Unpickler {
 public:
  Unpickler(std::string_view& bytes, std::vector<PyObject>& objects) : bytes_(bytes), objects_(objects) {}

  size_t run() {
    for (char opcode = 0; (opcode = take(1)[0]) != '.';) {
      if (read_value(opcode) || read_container(opcode) || read_object(opcode) || move_about(opcode)) continue;
      throw std::runtime_error(fmt::format("its pickle has the opcode {:#04x}, which torch.save does not write",
                                           static_cast<unsigned char>(opcode)));
    }
    return pop();
  }

 private:
  bool read_value(char opcode) {
    switch (opcode) {
      case 'N': return push({});
      case 'G': take(sizeof(double)); return push({});
      case '\x88': return push({PyKind::kInt, 1});
      case '\x89': return push({PyKind::kInt, 0});
      case 'K': return push({PyKind::kInt, integer(1)});
      case 'M': return push({PyKind::kInt, integer(2)});
      case 'J': return push({PyKind::kInt, static_cast<int32_t>(integer(4))});
      case '\x8a': return push_long(take(integer(1)));
      case '\x8b': return push_long(take(integer(4)));
      case 'U':
      case 'C':
      case '\x8c': return push_text(1);
      case 'T':
      case 'X':
      case 'B': return push_text(4);
      case '\x8d':
      case '\x8e':
      case '\x96': return push_text(8);
      default: return false;
    }
  }

  bool read_container(char opcode) {
    switch (opcode) {
      case ')':
      case ']':
      case '\x8f': return push({PyKind::kSequence});
      case '}': return push({PyKind::kDict});
      case 't':
      case '\x91': return push({.kind = PyKind::kSequence, .items = pop_to_mark()});
      case '\x85':
      case '\x86':
      case '\x87': return push({.kind = PyKind::kSequence, .items = pop_some(opcode - '\x84')});
      case 'a': return extend(pop_some(1));
      case 's': return extend(pop_some(2));
      case 'e':
      case 'u':
      case '\x90': return extend(pop_to_mark());
      default: return false;
    }
  }

  bool read_object(char opcode) {
    switch (opcode) {
      case 'c': {
        const std::string_view module = line();
        return push_global(module, line());
      }
      case '\x93': {
        const std::vector<size_t> parts = pop_some(2);
        return push_global(objects_[parts[0]].text, objects_[parts[1]].text);
      }
      case 'R': return push_call(pop_some(2));
      case '\x81': return push_instance(pop_some(2));
      case '\x92': return push_instance(pop_some(3));
      case 'b': pop(); return true;
      case 'Q': return push({.kind = PyKind::kPersistent, .items = copy_of_items(pop())});
      default: return false;
    }
  }

  bool move_about(char opcode) {
    switch (opcode) {
      case '\x80': take(1); break;
      case '\x95': take(8); break;
      case '(': marks_.push_back(stack_.size()); break;
      case '0': pop(); break;
      case '1': pop_to_mark(); break;
      case 'q': memo_[integer(1)] = top(); break;
      case 'r': memo_[integer(4)] = top(); break;
      case '\x94': memo_.emplace(std::ssize(memo_), top()); break;
      case 'h':
      case 'j': {
        const auto found = memo_.find(integer(opcode == 'h' ? 1 : 4));
        require(found != memo_.end());
        stack_.push_back(found->second);
        break;
      }
      default: return false;
    }
    if (stack_.size() + marks_.size() + memo_.size() > 2 * kMostObjects) fail_on_size();
    return true;
  }

  static void require(bool holds) {
    if (!holds) throw std::runtime_error("its pickle is damaged or cut off");
  }

  [[noreturn]] static void fail_on_size() {
    throw std::runtime_error("its pickle is past the limit of 4 million objects");
  }

  std::string_view take(uint64_t count) {
    require(count <= bytes_.size());
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  std::string_view line() {
    const std::string_view text = take(bytes_.find('\n'));
    take(1);
    return text;
  }

  int64_t integer(size_t width) {
    int64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  size_t top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  size_t pop() { return pop_some(1).front(); }

  std::vector<size_t> pop_some(size_t count) {
    require(count <= stack_.size());
    std::vector<size_t> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<size_t> pop_to_mark() {
    require(!marks_.empty());
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop_some(stack_.size() - mark);
  }

  // Only the first few matter to a tensor, and a pickle could name one long tuple again and again.
  std::vector<size_t> copy_of_items(size_t tuple) const {
    constexpr ptrdiff_t kMostArguments = 8;
    const std::vector<size_t>& items = objects_[tuple].items;
    return {items.begin(), items.begin() + std::min(std::ssize(items), kMostArguments)};
  }

  bool push(PyObject object) {
    if (objects_.size() >= kMostObjects) fail_on_size();
    stack_.push_back(objects_.size());
    objects_.push_back(std::move(object));
    return true;
  }

  bool push_text(size_t width) { return push({.kind = PyKind::kText, .text = std::string(take(integer(width)))}); }

  bool push_long(std::string_view digits) {
    if (digits.empty() || digits.size() > sizeof(int64_t))
      return push({digits.empty() ? PyKind::kInt : PyKind::kOther});
    int64_t value = static_cast<signed char>(digits.back()) < 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    return push({PyKind::kInt, value});
  }

  bool push_global(std::string_view module, std::string_view name) {
    require(module.size() + name.size() <= kMostNameBytes);
    return push(
        {.kind = PyKind::kGlobal, .text = fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, name)});
  }

  bool push_call(const std::vector<size_t>& call) {
    const PyObject& callee = objects_[call[0]];
    if (callee.kind != PyKind::kGlobal) throw CallsCode("an object that it has made");
    if (!is_inert(callee.text)) throw CallsCode(callee.text);
    if (callee.text == "collections.OrderedDict") return push({.kind = PyKind::kDict, .items = pairs_in(call[1])});
    return push({.kind = PyKind::kCall, .text = callee.text, .items = copy_of_items(call[1])});
  }

  // Python 2 gave an OrderedDict its items as a list of pairs.
  std::vector<size_t> pairs_in(size_t arguments) {
    std::vector<size_t> items;
    if (objects_[arguments].items.empty()) return items;
    for (const size_t pair : std::exchange(objects_[objects_[arguments].items[0]].items, {})) {
      require(objects_[pair].items.size() == 2);
      items.insert(items.end(), objects_[pair].items.begin(), objects_[pair].items.end());
    }
    return items;
  }

  // It may be of a class that is derived from dict. Any other stays empty.
  bool push_instance(const std::vector<size_t>& call) {
    return push({.kind = PyKind::kDict, .text = objects_[call[0]].text.substr(0, kMostNameBytes)});
  }

  bool extend(const std::vector<size_t>& more) {
    std::vector<size_t>& items = objects_[top()].items;
    items.insert(items.end(), more.begin(), more.end());
    return true;
  }

  std::string_view& bytes_;
  std::vector<PyObject>& objects_;
  std::vector<size_t> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, size_t> memo_;
};

}  // namespace

size_t read_pickle(std::string_view& bytes, std::vector<PyObject>& objects) { return Unpickler(bytes, objects).run(); }

}  // namespace core

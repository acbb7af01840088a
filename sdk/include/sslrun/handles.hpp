// The members through which a hook reaches other hooks and the host. Each must be named in SSLRUN_HOOK; a hook with one
// that is not is refused at start-up. Use them only in handlers and provided methods. A call that fails throws Error.
#pragma once

#include <array>
#include <optional>

#include <sslrun/values.hpp>

namespace sslrun {
namespace detail {

// Counts the handles that a hook's constructor makes, to compare with those that it declares.
inline thread_local size_t unlinked_handles = 0;

class Handle {
 public:
  Handle() { ++unlinked_handles; }
  explicit Handle(const sslrun_handle* handle) : handle_(handle) {}

  const sslrun_handle* raw() const { return handle_; }

 protected:
  template <class Result, class... Args>
  Result invoke(const Args&... args) const {
    if (handle_ == nullptr) throw Error("it called an optional method that no hook provides; test the method first");
    [[maybe_unused]] Scratch scratch;
    const std::array<sslrun_value, sizeof...(Args)> values{to_value<Args>(args, scratch)...};
    sslrun_value result{};
    if (handle_->invoke(handle_, values.data(), values.size(), &result) != SSLRUN_OK) throw Error(result.as.str);
    if constexpr (!std::is_void_v<Result>) return from_value<Result>(result);
  }

 private:
  const sslrun_handle* handle_ = nullptr;
};

}  // namespace detail

// A method of another hook, found by the member's name.
template <class Signature>
class Method;

template <class Result, class... Args>
class Method<Result(Args...)> : public detail::Handle {
 public:
  static constexpr std::string_view spelling = detail::spelling_of<Result, Args...>;
  static constexpr std::string_view service{};

  using Handle::Handle;
  explicit operator bool() const { return raw() != nullptr; }
  Result operator()(const std::decay_t<Args>&... args) const { return invoke<Result>(args...); }
};

struct Reading {
  double value;
  int64_t step;  // the step that wrote it
};

// A metric that the hook reads.
struct Reads : detail::Handle {
  using Handle::Handle;

  // The newest value, if there has been one.
  std::optional<Reading> get() const {
    const auto pair = invoke<std::vector<Value>>();
    const Reading reading{pair[0].as<double>(), pair[1].as<int64_t>()};
    return reading.step > 0 ? std::optional(reading) : std::nullopt;
  }

  // Empty if the option was left so.
  std::string name() const { return invoke<std::vector<Value>>()[2].as<std::string>(); }
};

// A metric that the hook writes.
struct Writes : detail::Handle {
  using Handle::Handle;
  void set(double value) const { invoke<void>(value); }
};

// A family of metrics, with a member for each module, tensor or item of the option that .each("option") names.
struct WritesEach : detail::Handle {
  using Handle::Handle;
  void set(std::string_view member, double value) const { invoke<void>(member, value); }
};

// This hook's factor on a knob, which is its configured value times the factors of all hooks.
struct Knob : detail::Handle {
  using Handle::Handle;
  void set(double factor) const { invoke<void>(factor); }
};

// Tensors selected by patterns.
struct Tensors : detail::Handle {
  using Handle::Handle;

  // Those that exist at this event; perhaps none.
  std::vector<Tensor> get() const { return invoke<std::vector<Tensor>>(); }

  // Throws unless exactly one does.
  Tensor one() const {
    const std::vector<Tensor> all = get();
    if (all.size() != 1) throw Error("expected one tensor at this event, found " + std::to_string(all.size()));
    return all[0];
  }
};

struct MutableTensors : Tensors {
  using Tensors::Tensors;
  std::vector<MutableTensor> edit() const { return invoke<std::vector<MutableTensor>>(); }
};

// The hook's own copies of parameters or buffers. The host keeps them in checkpoints.
struct Copies : MutableTensors {
  using MutableTensors::MutableTensors;
};

// A tensor of the hook's own, which the host optimises with the model. The option's value is its shape.
struct Parameter : MutableTensors {
  using MutableTensors::MutableTensors;
};

// Modules selected by patterns.
struct Modules : detail::Handle {
  using Handle::Handle;

  // In the model's order.
  std::vector<std::string> names() const { return invoke<std::vector<std::string>>(); }
};

// An image, a histogram or a text that a hook has logged. hook.h says what each holds, under host.media.
struct MediaItem {
  std::string kind;
  std::string name;
  int64_t step;
  std::string bytes;
  std::vector<double> numbers;
};

struct Response {
  int64_t status;    // 0 while the request is under way, and -1 if there is no answer
  std::string body;  // for -1, the reason
};

namespace detail {

inline std::string text_of(const Value& bytes) {
  const auto span = bytes.as<Bytes>();
  return {reinterpret_cast<const char*>(span.data()), span.size()};
}

#define SSLRUN_P_HANDLE(Type, option) \
  SSLRUN_P_WIRE(Type, "handle", option, SSLRUN_HANDLE, (value.as.handle), handle = source.raw())
// clang-format off
SSLRUN_P_HANDLE(Reads, "reads")
SSLRUN_P_HANDLE(Writes, "writes")
SSLRUN_P_HANDLE(Knob, "knob")
SSLRUN_P_HANDLE(Tensors, "tensors")
SSLRUN_P_HANDLE(MutableTensors, "mutable_tensors")
SSLRUN_P_HANDLE(Copies, "copies")
SSLRUN_P_HANDLE(WritesEach, "writes_each")
SSLRUN_P_HANDLE(Parameter, "parameter")
SSLRUN_P_HANDLE(Modules, "modules")
// clang-format on

}  // namespace detail

// The host's services. hook.h says what each does.
namespace host {

#define SSLRUN_P_SERVICE(Type, name, ...)                     \
  struct Type : Method<__VA_ARGS__> {                         \
    using Method::Method;                                     \
    static constexpr std::string_view service = "host." name; \
  }

SSLRUN_P_SERVICE(Log, "log", void(std::string_view line));
SSLRUN_P_SERVICE(Warn, "warn", void(std::string_view line));
SSLRUN_P_SERVICE(Skip, "skip", void(std::string_view reason));
SSLRUN_P_SERVICE(Stop, "stop", void(std::string_view reason));
SSLRUN_P_SERVICE(Interrupt, "interrupt", void(std::string_view reason));
SSLRUN_P_SERVICE(Fail, "fail", void(std::string_view reason));
SSLRUN_P_SERVICE(Remember, "remember", bool());
SSLRUN_P_SERVICE(Rewind, "rewind", void(std::string_view reason));
SSLRUN_P_SERVICE(Freeze, "freeze", void(MutableTensors, bool frozen));
SSLRUN_P_SERVICE(Save, "save", std::string(std::string_view label));
SSLRUN_P_SERVICE(KeepCheckpoints, "keep_checkpoints", void(int64_t count));
SSLRUN_P_SERVICE(ExpectCheckpoints, "expect_checkpoints", void(int64_t count));
SSLRUN_P_SERVICE(HoldCheckpoint, "hold_checkpoint", void(std::string_view label));
SSLRUN_P_SERVICE(SaveTensors, "save_tensors", void(Tensors, std::string_view file));
SSLRUN_P_SERVICE(Metrics, "metrics", std::vector<std::vector<Value>>());
SSLRUN_P_SERVICE(Hooks, "hooks", std::vector<std::vector<std::string>>());
SSLRUN_P_SERVICE(Timings, "timings", std::vector<std::vector<Value>>());
SSLRUN_P_SERVICE(SampleName, "sample_name", std::string(int64_t index));
SSLRUN_P_SERVICE(AllFinite, "all_finite", bool(Tensors));
SSLRUN_P_SERVICE(FirstNonFinite, "first_non_finite", std::string(Tensors));
SSLRUN_P_SERVICE(Norm, "norm", double(Tensors));
SSLRUN_P_SERVICE(Gather, "gather", std::vector<Tensor>(Tensors));
SSLRUN_P_SERVICE(Scale, "scale", void(MutableTensors, double factor));
SSLRUN_P_SERVICE(Lerp, "lerp", void(MutableTensors, Tensors towards, double weight));
SSLRUN_P_SERVICE(Norms, "norms", std::vector<std::vector<Value>>(Tensors));
SSLRUN_P_SERVICE(KnobValue, "knob_value", double(std::string_view knob));
SSLRUN_P_SERVICE(FreezeModules, "freeze_modules", void(Modules, std::string_view pattern, bool frozen));
SSLRUN_P_SERVICE(EvalMode, "eval_mode", void(Modules, std::string_view pattern, bool is_on));
SSLRUN_P_SERVICE(EmbedSamples, "embed_samples",
                 Tensor(std::string_view from, std::string_view split, std::vector<int64_t> indices));
SSLRUN_P_SERVICE(Evaluate, "evaluate", void(std::string_view reason));
SSLRUN_P_SERVICE(LogText, "log_text", void(std::string_view name, std::string_view text));
SSLRUN_P_SERVICE(Config, "config", std::vector<std::vector<std::string>>());
SSLRUN_P_SERVICE(Summary, "summary", std::string());
SSLRUN_P_SERVICE(Upload, "upload", void(std::string_view url, int64_t keep, std::vector<std::string> also));
SSLRUN_P_SERVICE(WaitForUploads, "wait_for_uploads", bool(double seconds));
SSLRUN_P_SERVICE(AddResult, "add_result", void(std::filesystem::path));
SSLRUN_P_SERVICE(Results, "results", std::vector<std::filesystem::path>());

struct AddLoss : Method<void(Tensor, double, Bytes)> {
  using Method::Method;
  static constexpr std::string_view service = "host.add_loss";

  void operator()(const Tensor& tensor, double value, std::span<const float> gradient) const {
    Method::operator()(tensor, value, std::as_bytes(gradient));
  }
};

struct Embed : Method<Tensor(std::string_view, Bytes, int64_t)> {
  using Method::Method;
  static constexpr std::string_view service = "host.embed";

  Tensor operator()(std::string_view from, std::span<const float> images, int64_t side) const {
    return Method::operator()(from, std::as_bytes(images), side);
  }
};

struct LogImage : Method<void(std::string_view, Bytes, int64_t, int64_t)> {
  using Method::Method;
  static constexpr std::string_view service = "host.log_image";

  void operator()(std::string_view name, std::span<const float> pixels, int64_t height, int64_t width) const {
    Method::operator()(name, std::as_bytes(pixels), height, width);
  }
};

struct LogHistogram : Method<void(std::string_view, Bytes)> {
  using Method::Method;
  static constexpr std::string_view service = "host.log_histogram";

  void operator()(std::string_view name, std::span<const float> values) const {
    Method::operator()(name, std::as_bytes(values));
  }
};

struct Media : Method<std::vector<std::vector<Value>>()> {
  using Method::Method;
  static constexpr std::string_view service = "host.media";

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same call, with a typed result
  std::vector<MediaItem> operator()() const {
    std::vector<MediaItem> items;
    for (const std::vector<Value>& item : Method::operator()()) {
      items.push_back({item.at(0).as<std::string>(), item.at(1).as<std::string>(), item.at(2).as<int64_t>(),
                       detail::text_of(item.at(3)), item.at(4).as<std::vector<double>>()});
    }
    return items;
  }
};

struct HttpRequest : Method<int64_t(std::string_view, std::string_view, std::vector<std::string>, Bytes)> {
  using Method::Method;
  static constexpr std::string_view service = "host.http_request";

  int64_t operator()(std::string_view method, std::string_view url, const std::vector<std::string>& headers = {},
                     std::string_view body = {}) const {
    return Method::operator()(method, url, headers, std::as_bytes(std::span(body)));
  }
};

struct HttpResponse : Method<std::vector<Value>(int64_t, double)> {
  using Method::Method;
  static constexpr std::string_view service = "host.http_response";

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same call, with a typed result
  Response operator()(int64_t request, double wait_seconds = 0) const {
    const std::vector<Value> pair = Method::operator()(request, wait_seconds);
    return {pair.at(0).as<int64_t>(), detail::text_of(pair.at(1))};
  }
};

}  // namespace host
}  // namespace sslrun

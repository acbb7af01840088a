#include "core/hooks/runtime/loss_term.hpp"

#include <fmt/format.h>

#include <cstring>

namespace core {

LossTerm read_loss_term(const Runtime& runtime, bool in_on_loss, Arguments arguments) {
  if (!in_on_loss) throw std::runtime_error("a term can be added only in on_loss");
  const sslrun_tensor* tensor = arguments[0].as.tensor;
  const size_t id = runtime.exporter.id_of(tensor);
  const std::string& name = runtime.tensors.name(id);
  if (!name.starts_with("outputs.") && !name.starts_with("activations.") && !name.starts_with("parameters.")) {
    throw std::runtime_error(fmt::format("the tensor is {}, expected an output, an activation or a parameter", name));
  }
  LossTerm term{id, arguments[1].as.f64, std::vector<float>(static_cast<size_t>(tensor->count))};
  const std::string_view bytes = bytes_of(arguments[2]);
  if (bytes.size() != term.gradient.size() * sizeof(float)) {
    throw std::runtime_error(
        fmt::format("the gradient has {} bytes, expected {} float32 for {}", bytes.size(), tensor->count, name));
  }
  if (!bytes.empty()) std::memcpy(term.gradient.data(), bytes.data(), bytes.size());
  return term;
}

}  // namespace core

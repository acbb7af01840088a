// The host's services for maths over a selection.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/hooks/runtime/runtime.hpp"

namespace core {
namespace {

using Ids = std::vector<size_t>;

std::vector<TensorView> states_of(const TensorTable& tensors, const Ids& ids) {
  std::vector<TensorView> states;
  states.reserve(ids.size());
  for (const size_t id : ids) states.push_back(tensors.state(id));
  return states;
}

void require_pairs(const TensorTable& tensors, const Ids& to, const Ids& towards) {
  if (to.size() != towards.size()) {
    throw std::runtime_error(
        fmt::format("the selections hold {} and {} tensors, expected as many", to.size(), towards.size()));
  }
  for (size_t i = 0; i < to.size(); ++i) {
    const Shape first = tensors.whole_shape(to[i]);
    const Shape second = tensors.whole_shape(towards[i]);
    if (first == second && alike(tensors.state(to[i]), tensors.state(towards[i]))) continue;
    throw std::runtime_error(fmt::format("{} {} is paired with {} {}, expected the same shape and type{}",
                                         tensors.name(to[i]), first, tensors.name(towards[i]), second,
                                         first == second ? ", and both sharded or neither" : ""));
  }
}

}  // namespace

void Runtime::offer_tensor_services() {
  const auto to_read = [this](const sslrun_value& handle) {
    const Selection& selection = dispatcher_.selection_of(handle);
    Ids ids = selection.ids;
    std::erase_if(ids, [&](size_t id) { return !tensors.view(id); });
    selection.note_use(!ids.empty());
    exporter.write_back();
    return ids;
  };
  const auto to_change = [this, to_read](const sslrun_value& handle) {
    dispatcher_.selection_of(handle).require_mutable();
    return to_read(handle);
  };
  services["host.all_finite"] = [=, this](Arguments arguments) {
    return bool_value(full_tensors.first_non_finite(to_read(arguments[0]), call_of("host.all_finite")).empty());
  };
  services["host.first_non_finite"] = [=, this](Arguments arguments) {
    return dispatcher_.arena().text(
        full_tensors.first_non_finite(to_read(arguments[0]), call_of("host.first_non_finite")));
  };
  services["host.norm"] = [=, this](Arguments arguments) {
    return f64_value(full_tensors.norm(to_read(arguments[0]), call_of("host.norm")));
  };
  services["host.norms"] = [=, this](Arguments arguments) {
    const Ids ids = to_read(arguments[0]);
    const std::vector<double> norms = full_tensors.norms(ids, call_of("host.norms"));
    Arena& arena = dispatcher_.arena();
    std::vector<sslrun_value> pairs(ids.size());
    for (size_t i = 0; i < ids.size(); ++i)
      pairs[i] = arena.list({arena.text(tensors.name(ids[i])), f64_value(norms[i])});
    return arena.list(pairs);
  };
  services["host.gather"] = [=, this](Arguments arguments) {
    const Ids ids = to_read(arguments[0]);
    const std::string what = call_of("host.gather");
    std::vector<sslrun_value> items;
    for (const size_t id : ids)
      items.push_back(
          {SSLRUN_TENSOR,
           {.tensor = exporter.expose_full(tensors.name(id), full_tensors.gather(id, micro_batch_size, what))}});
    return dispatcher_.arena().list(items);
  };
  services["host.scale"] = [=, this](Arguments arguments) {
    note_collective_call("host.scale");
    const Ids ids = to_change(arguments[0]);
    tensors.memory.scale(states_of(tensors, ids), arguments[1].as.f64);
    for (const size_t id : ids) exporter.note_change(id);
    return none_value();
  };
  services["host.lerp"] = [=, this](Arguments arguments) {
    note_collective_call("host.lerp");
    const Ids to = to_change(arguments[0]);
    const Ids towards = to_read(arguments[1]);
    require_pairs(tensors, to, towards);
    tensors.memory.lerp(states_of(tensors, to), states_of(tensors, towards), arguments[2].as.f64);
    for (const size_t id : to) exporter.note_change(id);
    return none_value();
  };
}

}  // namespace core

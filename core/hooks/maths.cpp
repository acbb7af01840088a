// The host's services for maths over a selection.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/hooks/runtime.hpp"

namespace core {
namespace {

struct Named {
  const std::string* name;
  TensorView tensor;
};

std::vector<Named> present(const TensorTable& tensors, const Selection& selection) {
  std::vector<Named> all;
  for (const size_t id : selection.ids) {
    if (std::optional<TensorView> tensor = tensors.view(id)) all.push_back({&tensors.name(id), std::move(*tensor)});
  }
  selection.note_use(!all.empty());
  return all;
}

std::string_view first_non_finite(const std::vector<Named>& tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (!is_finite(tensor)) return *name;
  }
  return "";
}

void lerp_all(const std::vector<Named>& to, const std::vector<Named>& towards, double weight) {
  if (to.size() != towards.size()) {
    throw std::runtime_error(
        fmt::format("the selections hold {} and {} tensors, expected as many", to.size(), towards.size()));
  }
  for (size_t i = 0; i < to.size(); ++i) {
    if (alike(to[i].tensor, towards[i].tensor)) continue;
    throw std::runtime_error(fmt::format("{} {} is paired with {} {}, expected the same shape and type", *to[i].name,
                                         to[i].tensor.shape, *towards[i].name, towards[i].tensor.shape));
  }
  for (size_t i = 0; i < to.size(); ++i) lerp(to[i].tensor, towards[i].tensor, weight);
}

}  // namespace

void Runtime::offer_maths() {
  const auto to_read = [this](const sslrun_value& handle) {
    return present(tensors, dispatcher_.selection_of(handle));
  };
  const auto to_change = [this, to_read](const sslrun_value& handle) {
    if (!dispatcher_.selection_of(handle).is_mutable) {
      throw std::runtime_error("the selection is not mutable; declare it as mutable_tensors");
    }
    return to_read(handle);
  };
  services["host.all_finite"] = [=](Arguments arguments) {
    return bool_value(first_non_finite(to_read(arguments[0])).empty());
  };
  services["host.first_non_finite"] = [this, to_read](Arguments arguments) {
    return dispatcher_.arena().text(first_non_finite(to_read(arguments[0])));
  };
  services["host.norm"] = [=](Arguments arguments) {
    double sum = 0;
    for (const Named& each : to_read(arguments[0])) sum += sum_of_squares(each.tensor);
    return f64_value(std::sqrt(sum));
  };
  services["host.scale"] = [=](Arguments arguments) {
    for (const Named& each : to_change(arguments[0])) scale(each.tensor, arguments[1].as.f64);
    return none_value();
  };
  services["host.lerp"] = [=](Arguments arguments) {
    lerp_all(to_change(arguments[0]), to_read(arguments[1]), arguments[2].as.f64);
    return none_value();
  };
}

}  // namespace core

// The trainable tensors that hooks own: their options of type `parameter`.
#pragma once

#include "core/base/tensor_view.hpp"
#include "core/hooks/manifest/instance.hpp"

namespace core {

inline std::string own_parameter_name(const Instance& instance, const OptionSpec& option) {
  return "parameters.hooks." + instance.name + "." + option.key.name;
}

// From the option's value, in which `features` and `classes` stand for these numbers. Refuses any other word, a shape
// that is past the limits, and `classes` where there are none.
Shape own_parameter_shape(const Instance& instance, const OptionSpec& option, int64_t features, int64_t classes);

}  // namespace core

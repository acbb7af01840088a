#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

OptimizerSpec sgd_spec() {
  OptimizerSpec spec;
  spec.about = "As `torch.optim.SGD`.";
  spec.keys = {
      knob(number("lr", "0.1", 0, kLargestFloat), "The base learning rate. It is not scaled with the batch size."),
      knob(number("weight_decay", "1e-4", 0, kLargestFloat), "The L2 penalty, which is added to the gradient."),
      with_help(number("momentum", "0.9", 0, kAlmostOne), "The momentum factor."),
      with_help(flag("nesterov", false), "Whether to use Nesterov momentum.")};
  spec.moments = {{"momentum_buffer", "The momentum."}};
  return spec;
}

}  // namespace core

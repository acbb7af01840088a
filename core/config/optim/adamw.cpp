#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

OptimizerSpec adamw_spec() {
  OptimizerSpec spec;
  spec.about = "As `torch.optim.AdamW`.";
  spec.keys = {
      knob(number("lr", "5e-3", 0, kLargestFloat), "The base learning rate. It is not scaled with the batch size."),
      knob(number("weight_decay", "1e-2", 0, kLargestFloat), "Decoupled weight decay."),
      with_help(numbers("betas", "0.9, 0.999", 0, kAlmostOne, 2), "The decay rates of the two moments."),
      with_help(number("eps", "1e-8", 1e-30, 1), "Added to the denominator.")};
  spec.moments = {{"exp_avg", "The running mean of the gradient."}, {"exp_avg_sq", "The running mean of its square."}};
  return spec;
}

}  // namespace core

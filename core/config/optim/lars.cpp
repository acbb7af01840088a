#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {

OptimizerSpec lars_spec() {
  OptimizerSpec spec;
  spec.about = "SGD with a learning rate adapted to each layer, for large batches.";
  spec.keys = {
      knob(number("lr", "0.3", 0, kLargestFloat), "The base learning rate. It is not scaled with the batch size."),
      knob(number("weight_decay", "1e-6", 0, kLargestFloat),
           "The L2 penalty, which is added before the trust ratio applies."),
      with_help(number("momentum", "0.9", 0, kAlmostOne), "The momentum factor."),
      with_help(number("trust", "1e-3", 1e-9, 1),
                "Each weight's gradient is rescaled to this fraction of the weight's norm."),
      with_help(flag("clip", false),
                "Uses the trust ratio only as an upper limit on the learning rate, as LARC does.")};
  spec.moments = {{"momentum_buffer", "The momentum."}};
  return spec;
}

}  // namespace core

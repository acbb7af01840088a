#include "core/config/methods/shared.hpp"
#include "core/config/python_parts.hpp"

namespace core {

MethodSpec python_spec() {
  MethodSpec spec;
  spec.about = "Your own head and loss, in Python.";
  spec.keys = {target_key("factory", "`FILE.py:NAME`: a class or a function that gives the head, which has a `loss`."),
               args_key("the factory")};
  add_teacher(spec);
  spec.default_views = kTwoViews;
  spec.least_views = 1;
  spec.most_views = kMostViews;
  spec.fits_graphs = false;
  return spec;
}

}  // namespace core

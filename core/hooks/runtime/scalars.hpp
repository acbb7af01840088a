// The numbers that the host and the hooks share: metrics, and knobs with their factors.
#pragma once

#include <map>

#include "core/base/metric.hpp"
#include "core/base/text.hpp"

namespace core {

struct Knob {
  double base = 0;
  std::map<std::string, double> factors{};  // by INSTANCE.OPTION

  double value() const {
    double product = base;
    for (const auto& [owner, factor] : factors) product *= factor;
    return product;
  }
};

// Nothing is added to `metrics` or `knobs` once hooks are bound, since their handles point into them.
struct Scalars {
  std::vector<Metric> metrics;
  std::map<std::string, Knob> knobs;
  int64_t step = 1;  // to which what is written now belongs: between two steps, the next

  // Null if the run has no such metric.
  Metric* find(std::string_view name) {
    for (Metric& metric : metrics) {
      if (metric.name == name) return &metric;
    }
    return nullptr;
  }

  void write(Metric* metric, double value) const {
    if (metric == nullptr) return;
    metric->value = value;
    metric->step = step;
  }

  void write(std::string_view name, double value) { write(find(name), value); }
};

}  // namespace core

// For loggers that have room for only a few of a family's metrics.
#pragma once

#include <string_view>

// The part of a metric's name up to its last slash, which is empty for one such as `loss`.
inline std::string_view group_of(std::string_view metric) { return metric.substr(0, metric.rfind('/') + 1); }

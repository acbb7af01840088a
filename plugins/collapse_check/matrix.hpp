// A matrix as its rows, and its singular values.
#pragma once

#include <numeric>
#include <span>
#include <vector>

using Matrix = std::vector<std::vector<double>>;

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// Of a finite matrix, scaled so that their squares sum to 1. None if it is all zero.
std::vector<double> relative_singular_values(Matrix rows);

// Singular values in plain C++, since a hook links no LAPACK.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

using Matrix = std::vector<std::vector<double>>;

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

inline Matrix transposed(const Matrix& matrix) {
  Matrix columns(matrix[0].size(), std::vector<double>(matrix.size()));
  for (size_t i = 0; i < matrix.size(); ++i) {
    for (size_t j = 0; j < columns.size(); ++j) columns[j][i] = matrix[i][j];
  }
  return columns;
}

struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> squares;  // of the entries left of the diagonal; the first is 0
};

// Householder reflections, which keep the eigenvalues of a symmetric matrix. Each clears one row, from the last up.
inline Tridiagonal tridiagonal(Matrix a) {
  Tridiagonal result{std::vector<double>(a.size()), std::vector<double>(a.size())};
  for (size_t n = a.size(); n-- > 0;) {
    const std::span<double> v(a[n].data(), n);
    result.diagonal[n] = a[n][n];
    result.squares[n] = dot(v, v);
    if (result.squares[n] < 1e-200) continue;
    v.back() += std::copysign(std::sqrt(result.squares[n]), v.back());
    const double half = dot(v, v) / 2;
    std::vector<double> w(n);
    for (size_t i = 0; i < n; ++i) w[i] = dot(v, a[i]) / half;
    const double along = dot(v, w) / (2 * half);
    for (size_t i = 0; i < n; ++i) w[i] -= along * v[i];
    for (size_t i = 0; i < n; ++i) {
      for (size_t j = 0; j < n; ++j) a[i][j] -= v[i] * w[j] + w[i] * v[j];
    }
  }
  return result;
}

// Bisection, for eigenvalues from 0 to 1: as many lie below x as the matrix less x has negative pivots. All of them are
// sought at once, so that the inner loop vectorises.
inline std::vector<double> eigenvalues(const Tridiagonal& matrix) {
  const size_t n = matrix.diagonal.size();
  std::vector<double> lower(n);
  for (int bit = 1; bit <= 48; ++bit) {
    const double width = std::ldexp(1.0, -bit);
    std::vector<double> pivots(n, 1);
    std::vector<double> below(n);
    for (size_t row = 0; row < n; ++row) {
      for (size_t k = 0; k < n; ++k) {
        // The tiny term keeps a pivot from being exactly 0.
        pivots[k] = matrix.diagonal[row] - (lower[k] + width) - matrix.squares[row] / pivots[k] + 1e-150;
        below[k] += 0.5 - std::copysign(0.5, pivots[k]);
      }
    }
    for (size_t k = 0; k < n; ++k) lower[k] += below[k] <= static_cast<double>(k) ? width : 0;
  }
  return lower;
}

// The singular values of a finite matrix, scaled so that their squares sum to 1. None if it is all zero.
inline std::vector<double> relative_singular_values(Matrix rows) {
  if (rows.size() > rows[0].size()) rows = transposed(rows);
  double trace = 0;
  for (const auto& row : rows) trace += dot(row, row);
  if (trace == 0) return {};
  Matrix gram(rows.size(), std::vector<double>(rows.size()));
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) gram[i][j] = gram[j][i] = dot(rows[i], rows[j]) / trace;
  }
  std::vector<double> values = eigenvalues(tridiagonal(std::move(gram)));
  for (double& value : values) value = std::sqrt(value);
  return values;
}

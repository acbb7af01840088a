#include "matrix.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>

namespace {

// Smaller eigenvalues are rounding errors, which a square root would blow up.
constexpr double kLeastEigenvalue = 0x1p-48;

Matrix transposed(const Matrix& matrix) {
  Matrix columns(matrix[0].size(), std::vector<double>(matrix.size()));
  for (size_t i = 0; i < matrix.size(); ++i) {
    for (size_t j = 0; j < columns.size(); ++j) columns[j][i] = matrix[i][j];
  }
  return columns;
}

}  // namespace

// They are the roots of the eigenvalues of the smaller Gram matrix.
std::vector<double> relative_singular_values(Matrix rows) {
  if (rows.size() > rows[0].size()) rows = transposed(rows);
  double trace = 0;
  for (const auto& row : rows) trace += dot(row, row);
  if (trace == 0) return {};
  Eigen::MatrixXd gram(rows.size(), rows.size());
  for (Eigen::Index i = 0; i < gram.rows(); ++i) {
    for (Eigen::Index j = 0; j <= i; ++j) gram(i, j) = gram(j, i) = dot(rows[i], rows[j]) / trace;
  }
  // In two steps, since the solver's own compute() brings the code for eigenvectors, which is slow to compile.
  const Eigen::Tridiagonalization<Eigen::MatrixXd> tridiagonal(gram);
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(tridiagonal.diagonal(), tridiagonal.subDiagonal(), Eigen::EigenvaluesOnly);
  std::vector<double> values;
  for (const double value : solver.eigenvalues()) values.push_back(value < kLeastEigenvalue ? 0 : std::sqrt(value));
  return values;
}

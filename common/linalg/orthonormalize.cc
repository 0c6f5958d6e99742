// Two things in Eigen would tie the bits to a CPU:
//
// - Its vector code orders sums by the vector's width, and fuses products where
//   it can. The target lockstep_eigen turns both off.
// - Its products of two matrices, and its triangular solvers, cut their sums
//   into blocks that fit the caches. HouseholderQR and HouseholderSequence use
//   such products. So this file applies Eigen's reflections one at a time,
//   which takes only products of a matrix and a vector.
#include "common/linalg/orthonormalize.h"

#include <Eigen/Core>
#include <Eigen/Householder>
#include <algorithm>

#include "glog/logging.h"

#if !defined(EIGEN_DONT_VECTORIZE) || EIGEN_SCALAR_MADD_USE_FMA
#error "Link lockstep_eigen, whose macros keep the bits the same on every CPU."
#endif

namespace lockstep {
namespace {

// A panel of this many columns stays in the cache while every reflection is
// applied to it. Each column has its own sums, so the width changes no bit.
constexpr Eigen::Index kPanelWidth = 8;

// Returns Q for a matrix that has at least as many rows as columns. Reflection
// k is kept in column k below the diagonal, with its factor in tau[k].
Eigen::MatrixXd OrthonormalColumns(Eigen::MatrixXd matrix) {
  const Eigen::Index rows = matrix.rows();
  const Eigen::Index columns = matrix.cols();
  Eigen::VectorXd tau(columns);
  // Applies reflection k to the columns from `begin` up to `end`.
  const auto reflect = [&](Eigen::Index k, Eigen::Index begin,
                           Eigen::Index end) {
    double workspace[kPanelWidth];
    matrix.block(k, begin, rows - k, end - begin)
        .applyHouseholderOnTheLeft(matrix.col(k).tail(rows - k - 1), tau[k],
                                   workspace);
  };

  Eigen::VectorXd diagonal(columns);  // Of R.
  for (Eigen::Index begin = 0; begin < columns; begin += kPanelWidth) {
    const Eigen::Index end = std::min(begin + kPanelWidth, columns);
    for (Eigen::Index k = 0; k < begin; ++k) reflect(k, begin, end);
    for (Eigen::Index k = begin; k < end; ++k) {
      matrix.col(k).tail(rows - k).makeHouseholderInPlace(tau[k], diagonal[k]);
      reflect(k, k + 1, end);
    }
  }

  // Column k of Q is unit vector k after reflections k, k - 1, ..., 0. Going
  // from the right, it can take the place of reflection k.
  for (Eigen::Index end = columns; end > 0; end -= kPanelWidth) {
    const Eigen::Index begin = std::max<Eigen::Index>(end - kPanelWidth, 0);
    for (Eigen::Index k = end - 1; k >= begin; --k) {
      reflect(k, k + 1, end);
      const double sign = diagonal[k] < 0 ? -1 : 1;
      matrix.col(k).head(k).setZero();
      matrix(k, k) = sign * (1 - tau[k]);
      matrix.col(k).tail(rows - k - 1) *= -sign * tau[k];
    }
    for (Eigen::Index k = begin - 1; k >= 0; --k) reflect(k, begin, end);
  }
  return matrix;
}

}  // namespace

void Orthonormalize(absl::Span<float> matrix, int64_t columns) {
  CHECK_GT(columns, 0);
  const int64_t rows = std::ssize(matrix) / columns;
  CHECK_EQ(rows * columns, std::ssize(matrix));
  // Eigen's matrices are column-major.
  Eigen::Map<Eigen::MatrixXf> transposed(matrix.data(), columns, rows);
  if (columns > rows) {
    transposed = OrthonormalColumns(transposed.cast<double>()).cast<float>();
  } else {
    transposed.transpose() =
        OrthonormalColumns(transposed.transpose().cast<double>()).cast<float>();
  }
}

}  // namespace lockstep

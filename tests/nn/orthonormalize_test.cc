#include "common/linalg/orthonormalize.h"

#include <Eigen/Core>
#include <cmath>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/digest.h"
#include "common/base/random.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

// A row-major matrix, seen as the vectors that should become orthonormal: its
// columns or, if it is wide, its rows.
struct VectorSet {
  int rows;
  int columns;
  std::vector<float> values;

  static VectorSet Draw(int rows, int columns) {
    const Random random(rows * 1000 + columns, Random::kWeights);
    VectorSet set = {rows, columns, std::vector<float>(rows * columns)};
    for (size_t i = 0; i < set.values.size(); ++i)
      set.values[i] = random.Signed(i);
    return set;
  }

  std::vector<Eigen::VectorXd> Vectors() const {
    const bool wide = columns > rows;
    std::vector<Eigen::VectorXd> vectors(
        wide ? rows : columns, Eigen::VectorXd(wide ? columns : rows));
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j)
        (wide ? vectors[i][j] : vectors[j][i]) = values[i * columns + j];
    }
    return vectors;
  }
};

// Tall, wide, square and thin ones, on either side of a panel's width.
constexpr std::pair<int, int> kShapesToOrthonormalize[] = {
    {1, 1}, {2, 2},   {9, 1},    {1, 9},    {7, 3},   {3, 7},   {8, 8},
    {9, 9}, {16, 17}, {130, 61}, {61, 244}, {75, 75}, {5000, 9}};

void ExpectOrthonormalVectors(const VectorSet& set) {
  const std::vector<Eigen::VectorXd> q = set.Vectors();
  for (size_t i = 0; i < q.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      // Rounding to floats moves each vector by at most 2^-24.
      ASSERT_NEAR(q[i].dot(q[j]), i == j ? 1 : 0, 0x1.01p-23)
          << set.rows << " x " << set.columns << ", vectors " << i << ", " << j;
    }
  }
}

// Rounding to floats hides nearly every change in the last bits of a float64.
// Here the rows repeat after 40, so rounding errors alone decide the other 60
// rows of Q, and a sum in another order changes them completely.
VectorSet RepeatingRows() {
  VectorSet set = VectorSet::Draw(100, 700);
  for (size_t i = 40 * 700; i < set.values.size(); ++i)
    set.values[i] = set.values[i - 40 * 700];
  return set;
}

std::string DigestOfQ(VectorSet set) {
  Orthonormalize(absl::MakeSpan(set.values), set.columns);
  return WeightDigest(set.values);
}

TEST(OrthonormalizeTest, GivesOrthonormalVectors) {
  for (const auto& [rows, columns] : kShapesToOrthonormalize) {
    VectorSet set = VectorSet::Draw(rows, columns);
    Orthonormalize(absl::MakeSpan(set.values), columns);
    ExpectOrthonormalVectors(set);
  }
}

TEST(OrthonormalizeTest, GivesOrthonormalVectorsForDependentOnes) {
  for (VectorSet set :
       {RepeatingRows(), VectorSet{12, 10, std::vector<float>(120)}}) {
    Orthonormalize(absl::MakeSpan(set.values), set.columns);
    ExpectOrthonormalVectors(set);
  }
}

// Gram-Schmidt makes R's diagonal positive, so this checks the signs too.
TEST(OrthonormalizeTest, AgreesWithGramSchmidt) {
  for (const auto& [rows, columns] : kShapesToOrthonormalize) {
    VectorSet set = VectorSet::Draw(rows, columns);
    std::vector<Eigen::VectorXd> expected = set.Vectors();
    Orthonormalize(absl::MakeSpan(set.values), columns);
    const std::vector<Eigen::VectorXd> q = set.Vectors();
    for (size_t i = 0; i < q.size(); ++i) {
      for (size_t j = 0; j < i; ++j)
        expected[i] -= expected[j].dot(expected[i]) * expected[j];
      expected[i].normalize();
      ASSERT_LT((q[i] - expected[i]).norm(), 1e-7)
          << rows << " x " << columns << ", vector " << i;
    }
  }
}

// These may change only with kNumericsVersion.
TEST(OrthonormalizeTest, KeepsItsBits) {
  EXPECT_EQ(DigestOfQ(VectorSet::Draw(128, 512)),
            "da6105b763c9ffc65c5c47a178d8e7bb");
  EXPECT_EQ(DigestOfQ(RepeatingRows()), "96a83f32c6a697ab3c0424adfb4b3dc7");
}

TEST(OrthonormalizeTest, IgnoresTheCacheSizes) {
  const std::string expected = DigestOfQ(RepeatingRows());
  const std::ptrdiff_t l1 = Eigen::l1CacheSize();
  const std::ptrdiff_t l2 = Eigen::l2CacheSize();
  const std::ptrdiff_t l3 = Eigen::l3CacheSize();
  for (const std::ptrdiff_t size : {1 << 10, 1 << 14, 1 << 20}) {
    Eigen::setCpuCacheSizes(size, 8 * size, 64 * size);
    EXPECT_EQ(DigestOfQ(RepeatingRows()), expected) << size;
  }
  Eigen::setCpuCacheSizes(l1, l2, l3);
}

TEST(OrthonormalizeTest, RunsOnSeveralThreadsAtOnce) {
  const std::string expected = DigestOfQ(RepeatingRows());
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread =
        std::jthread([&] { EXPECT_EQ(DigestOfQ(RepeatingRows()), expected); });
  }
}

}  // namespace
}  // namespace lockstep

// The promises that one way to launch kernels has the bits of another. Fusion,
// packed rows and running rows in chunks all rest on them.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "common/base/digest.h"
#include "common/kernels/self_test/cases.h"
#include "common/kernels/self_test/map_program.h"
#include "tests/devices/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep::self_test {
namespace {

class EquivalencesTest : public DeviceTest {
 protected:
  void SetUp() override { ASSERT_OK(device().Wait()); }

  float* Holding(const std::vector<float>& values) {
    return arrays_.New(std::ssize(values), [&](Random /*random*/, int64_t i) {
      return i < std::ssize(values) ? values[i] : 0;
    });
  }

  void Launch(const Kernels& kernels) {
    arrays_.Upload();
    for (const Kernel& kernel : kernels) device().Launch(kernel);
    ASSERT_OK(arrays_.Download());
  }

  std::string DigestOf(const float* array, int64_t size) const {
    return WeightDigest(arrays_.Values(array, size));
  }

  Arrays arrays_{device(), kCaseFloats};
};

TEST_P(EquivalencesTest, ALookupsGradientIsTheWeightGradientOfOneHots) {
  constexpr int64_t kEntries = 23;
  constexpr int64_t kWidth = 1500;
  constexpr int64_t kIdsPerRow = 3;
  constexpr int64_t kSize = kEntries * kWidth;
  for (const int64_t batch_rows : {5, 61}) {
    const LaneLayout layout = {
        .lanes = 16, .held = {4, 12}, .phase = 7, .batch_rows = batch_rows};
    const Random random(batch_rows, Random::kWeights);
    std::vector<float> ids(layout.rows() * kIdsPerRow);
    std::vector<float> one_hots(ids.size() * kEntries);
    for (size_t i = 0; i < ids.size(); ++i) {
      ids[i] = random.Below(i, kEntries - 2);
      one_hots[i * kEntries + static_cast<int>(ids[i])] = 1;
    }
    for (const LaneRange subtree : Subtrees(layout.held)) {
      arrays_.Clear();
      const float* const dy = arrays_.Noise(std::ssize(ids) * kWidth);
      float* const expected = arrays_.Noise(kSize);
      float* const sums = arrays_.Noise(kSize);
      const SummedLanes lanes = {layout, subtree};
      Launch({WeightGradientArgs{
                  kEntries, kWidth,
                  Operand::RowMajor(Holding(one_hots), kEntries).Transposed(),
                  dy, kIdsPerRow, lanes, false, expected},
              GatherBackwardArgs{kIdsPerRow, kEntries, kWidth, Holding(ids), 1,
                                 0, dy, lanes, sums}});
      EXPECT_EQ(DigestOf(sums, kSize), DigestOf(expected, kSize));
    }
  }
}

// Rows of some segments, packed and written out.
struct TwoForms {
  TwoForms(const std::vector<PackedSegment>& segments, int64_t rows) {
    const Random random(1, Random::kWeights);
    for (int64_t row = 0; row < rows; ++row) {
      for (const PackedSegment& segment : segments) {
        for (int64_t i = 0; i < segment.plain; ++i) {
          unpacked.push_back(random.Signed(packed.size()));
          packed.push_back(unpacked.back());
        }
        if (segment.one_hot == 0) continue;
        const int64_t index = static_cast<int64_t>(random.Below(
                                  packed.size(), segment.one_hot + 1)) -
                              1;
        packed.push_back(index);
        for (int64_t i = 0; i < segment.one_hot; ++i)
          unpacked.push_back(i == index);
      }
    }
  }

  std::vector<float> packed;
  std::vector<float> unpacked;
};

TEST_P(EquivalencesTest, PackedRowsGiveTheProductAndGradientOfUnpackedOnes) {
  constexpr int64_t kUnits = 21;
  const LaneLayout layout = {
      .lanes = 8, .held = {1, 6}, .phase = 3, .batch_rows = 300};
  const int64_t rows = layout.rows();
  for (const int64_t last : {0, 2}) {
    arrays_.Clear();
    const std::vector<PackedSegment> segments = {
        {3, 200}, {0, 150}, {1, 7}, {last, 0}};
    const TwoForms forms(segments, rows);
    const int64_t inputs = std::ssize(forms.unpacked) / rows;
    const int64_t width = std::ssize(forms.packed) / rows;
    const Operand unpacked = Operand::RowMajor(Holding(forms.unpacked), inputs);
    const float* const packed = Holding(forms.packed);
    const float* const kernel = arrays_.Noise(inputs * kUnits);
    const float* const bias = arrays_.Noise(kUnits);
    const float* const dy = arrays_.Noise(rows * kUnits);
    constexpr Activation kTanh = {Activation::kTanh};

    float* const expected_y = arrays_.Noise(rows * kUnits);
    Kernels kernels = {MatMulArgs{rows,
                                  kUnits,
                                  inputs,
                                  unpacked,
                                  Operand::RowMajor(kernel, kUnits),
                                  bias,
                                  kTanh,
                                  {},
                                  expected_y}};
    PackedMatMulArgs whole = {.rows = rows,
                              .packed_width = width,
                              .n = kUnits,
                              .segment_count = 4,
                              .x = packed,
                              .kernel = kernel,
                              .bias = bias,
                              .activation = kTanh,
                              .out = arrays_.Noise(rows * kUnits)};
    std::ranges::copy(segments, whole.segments);
    // The first segment, and then the others with a carry.
    PackedMatMulArgs head = whole;
    head.segment_count = 1;
    head.bias = nullptr;
    head.activation = {};
    head.out = arrays_.Noise(rows * kUnits);
    PackedMatMulArgs tail = whole;
    std::copy(segments.begin() + 1, segments.end(), tail.segments);
    tail.segment_count = 3;
    tail.x += segments[0].packed_width();
    tail.kernel += (segments[0].plain + segments[0].one_hot) * kUnits;
    tail.carry = true;
    tail.out = head.out;
    kernels.insert(kernels.end(), {whole, head, tail});

    std::vector<std::pair<float*, float*>> gradients;
    for (const LaneRange subtree : Subtrees(layout.held)) {
      const SummedLanes lanes = {layout, subtree};
      float* const expected = arrays_.Noise(inputs * kUnits);
      float* out = arrays_.Noise(inputs * kUnits);
      gradients.emplace_back(out, expected);
      kernels.emplace_back(WeightGradientArgs{inputs, kUnits,
                                              unpacked.Transposed(), dy, 1,
                                              lanes, false, expected});
      const float* x = packed;
      for (const auto& [plain, one_hot] : segments) {
        kernels.emplace_back(WeightGradientArgs{
            plain, kUnits, Operand::RowMajor(x, width).Transposed(), dy, 1,
            lanes, false, out});
        if (one_hot == 0) continue;
        kernels.emplace_back(GatherBackwardArgs{1, one_hot, kUnits, x + plain,
                                                width, -1, dy, lanes,
                                                out + plain * kUnits});
        x += plain + 1;
        out += (plain + one_hot) * kUnits;
      }
    }

    Launch(kernels);
    for (const float* y : {whole.out, tail.out}) {
      EXPECT_EQ(DigestOf(y, rows * kUnits),
                DigestOf(expected_y, rows * kUnits));
    }
    for (const auto& [actual, expected] : gradients) {
      EXPECT_EQ(DigestOf(actual, inputs * kUnits),
                DigestOf(expected, inputs * kUnits));
    }
  }
}

// At the smallest scale the sums underflow to zeros of both signs.
TEST_P(EquivalencesTest, ACarriedSumHasTheBitsOfAnUncutOne) {
  constexpr int64_t kM = 13;
  constexpr int64_t kN = 37;
  constexpr int64_t kTermsPerRow = 3;
  constexpr int64_t kRows = 200;
  constexpr int64_t kTerms = kRows * kTermsPerRow;
  for (const float scale : {1.0F, 1e-20F, 1e-30F}) {
    for (const int64_t chunk : {1, 7, 90, 199}) {
      arrays_.Clear();
      const float* const x = arrays_.Noise(kTerms * kM, scale);
      const float* const ids = arrays_.Ids(kTerms, kM + 1);
      const float* const dy = arrays_.Noise(kTerms * kN, scale);
      Kernels kernels;
      // Returns the two gradients, one after the other.
      constexpr int64_t kSize = (kM + 1) * kN;
      const auto sum_in_chunks = [&](int64_t most) {
        float* const out = arrays_.Noise(2 * kSize);
        for (int64_t row = 0; row < kRows; row += most) {
          const SummedLanes lanes = {
              .layout = {.batch_rows = std::min(most, kRows - row)},
              .carry = row > 0};
          const int64_t term = row * kTermsPerRow;
          kernels.emplace_back(WeightGradientArgs{
              kM, kN, Operand::RowMajor(x + term * kM, kM).Transposed(),
              dy + term * kN, kTermsPerRow, lanes, true, out});
          kernels.emplace_back(
              GatherBackwardArgs{kTermsPerRow, kM + 1, kN, ids + term, 1, 0,
                                 dy + term * kN, lanes, out + kSize});
        }
        return out;
      };
      const float* const uncut = sum_in_chunks(kRows);
      const float* const carried = sum_in_chunks(chunk);
      Launch(kernels);
      EXPECT_EQ(DigestOf(carried, 2 * kSize), DigestOf(uncut, 2 * kSize))
          << "scale " << scale << ", " << chunk << " rows at a time";
    }
  }
}

TEST_P(EquivalencesTest, AProductsBiasAndActivationHaveTheBitsOfALaterMap) {
  constexpr int64_t kM = 11;
  constexpr int kN = 19;
  constexpr int64_t kK = 5;
  constexpr Function kFunctions[] = {Function::kIdentity, Function::kRelu,
                                     Function::kLeakyRelu, Function::kTanh,
                                     Function::kSigmoid};
  for (const float scale : {1.0F, 1e-30F}) {
    for (int kind = 0; kind < 5; ++kind) {
      arrays_.Clear();
      const MatMulArgs plain = {
          .m = kM,
          .n = kN,
          .k = kK,
          .a = Operand::RowMajor(arrays_.Noise(kM * kK, scale), kK),
          .b = Operand::RowMajor(arrays_.Noise(kK * kN, scale), kN),
          .out = arrays_.Noise(kM * kN)};
      MatMulArgs fused = plain;
      fused.bias = arrays_.New(kN, [](Random random, int64_t i) {
        return i % 2 == 0 ? -0.0F : random.Signed(i);
      });
      fused.activation = ActivationFor(kind);
      fused.out = arrays_.Noise(kM * kN);
      MapProgram map(kM * kN);
      const uint8_t sum = map.Apply(
          Function::kAdd,
          {map.Read(plain.out), map.Read(fused.bias, {2, {kN}, {1, 0}})});
      map.Apply(kFunctions[kind], {sum}, plain.out,
                fused.activation.negative_slope);
      Launch({plain, map.args(), fused});
      EXPECT_EQ(DigestOf(fused.out, kM * kN), DigestOf(plain.out, kM * kN))
          << "scale " << scale << ", activation " << kind;
    }
  }
}

TEST_P(EquivalencesTest, MapsOfGeluSiluAndEluGiveTheTrueValues) {
  using enum Function;
  std::vector<float> values(2001);
  const int64_t count = std::ssize(values);
  for (int i = 0; i < count; ++i) values[i] = (i - 1000) / 64.0F;
  float* const gelu = arrays_.Noise(count);
  float* const silu = arrays_.Noise(count);
  float* const elu = arrays_.Noise(count);
  MapProgram map(count);
  const uint8_t x = map.Read(Holding(values));
  const uint8_t half = map.Apply(kMul, {x, map.Constant(0.5F)});
  const uint8_t erf =
      map.Apply(kErf, {map.Apply(kMul, {x, map.Constant(std::sqrt(0.5F))})});
  map.Apply(kFma, {half, erf, half}, gelu);
  map.Apply(kMul, {x, map.Apply(kSigmoid, {x})}, silu);
  map.Apply(kSelect,
            {map.Apply(kLess, {map.Constant(0), x}), x,
             map.Apply(kSub, {map.Apply(kExp, {x}), map.Constant(1)})},
            elu);
  Launch({map.args()});
  for (int i = 0; i < count; ++i) {
    const double at = values[i];
    const std::pair<const float*, double> truths[] = {
        {gelu, at * std::erfc(-at / std::sqrt(2)) / 2},
        {silu, at / (1 + std::exp(-at))},
        {elu, at > 0 ? at : std::expm1(at)}};
    for (const auto& [results, truth] : truths) {
      ASSERT_NEAR(arrays_.Values(results, count)[i], truth,
                  4e-7 * (1 + std::abs(truth)))
          << at;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, EquivalencesTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::self_test

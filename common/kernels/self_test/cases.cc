#include "common/kernels/self_test/cases.h"

#include <iterator>

namespace lockstep::self_test {

Cases AllCases() {
  Cases cases;
  AddElementwiseCases(cases);
  AddMatMulCases(cases);
  AddGroupedCases(cases);
  AddLookupCases(cases);
  AddReductionCases(cases);
  AddSoftmaxCases(cases);
  AddTokenCases(cases);
  AddImageCases(cases);
  AddRecurrentCases(cases);
  return cases;
}

Activation ActivationFor(int64_t turn) {
  constexpr Activation kActivations[] = {{Activation::kLinear},
                                         {Activation::kRelu},
                                         {Activation::kLeakyRelu, 0.3F},
                                         {Activation::kTanh},
                                         {Activation::kSigmoid}};
  return kActivations[turn % std::size(kActivations)];
}

Operand NoiseMatrix(Arrays& arrays, int64_t rows, int64_t columns,
                    bool transposed) {
  const float* data = arrays.Noise(rows * columns);
  return transposed ? Operand::RowMajor(data, rows).Transposed()
                    : Operand::RowMajor(data, columns);
}

}  // namespace lockstep::self_test

// The table of seeded cases that devices are compared on. The tests run it on
// every instruction set and tile shape, and a worker runs it on its GPU when it
// starts, so keep each case small. A test fails if a kernel has no case.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/kernels/kernel.h"
#include "common/kernels/self_test/arrays.h"

namespace lockstep::self_test {

using Kernels = std::vector<Kernel>;

struct Case {
  std::string name;
  // Makes the arrays, and returns the calls to launch on them in order.
  std::function<Kernels(Arrays&)> make;
};
using Cases = std::vector<Case>;

// The arrays of any one case in the table fit in this many floats.
inline constexpr int64_t kCaseFloats = 1 << 20;

Cases AllCases();

// The parts of the table, which are named after the files in portable/.
void AddElementwiseCases(Cases& cases);
void AddMatMulCases(Cases& cases);
void AddGroupedCases(Cases& cases);
void AddLookupCases(Cases& cases);
void AddReductionCases(Cases& cases);
void AddSoftmaxCases(Cases& cases);
void AddTokenCases(Cases& cases);
void AddImageCases(Cases& cases);
void AddRecurrentCases(Cases& cases);

// Goes through the kinds of activation as `turn` counts up.
Activation ActivationFor(int64_t turn);

Operand NoiseMatrix(Arrays& arrays, int64_t rows, int64_t columns,
                    bool transposed);

// Both passes, at the sizes in `tape`.
Kernels LstmPasses(Arrays& arrays, LstmTape tape);
Kernels GruPasses(Arrays& arrays, GruTape tape);

}  // namespace lockstep::self_test

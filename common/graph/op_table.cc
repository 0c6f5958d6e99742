#include "common/graph/op_table.h"

#include <algorithm>
#include <vector>

#include "absl/base/no_destructor.h"
#include "common/graph/ops.h"

namespace lockstep::graph {

absl::Span<const Op* const> StoredOps() {
  static const absl::NoDestructor<std::vector<const Op*>> table([] {
    std::vector<const Op*> ops = {&kConstant,
                                  &kBroadcast,
                                  &kBroadcastToRows,
                                  &kReshape,
                                  &kTranspose,
                                  &kSlice,
                                  &kConcat,
                                  &kReduceSum,
                                  &kReduceNorm,
                                  &kReduceMax,
                                  &kNormalize,
                                  &kMatMul,
                                  &kBatchMatMul,
                                  &kGather,
                                  &kConvolution,
                                  &kMaxPool,
                                  &kAveragePool,
                                  &kSoftmax,
                                  &kLstm,
                                  &kGru,
                                  &kMaskedLstm,
                                  &kMaskedGru,
                                  &kRange,
                                  &kPad,
                                  &kTransposedConvolution,
                                  &kPackTokens,
                                  &kUnpackTokens,
                                  &kSelfAttention};
    // The activations' gradients come last among the functions.
    for (int i = 0; i < static_cast<int>(Function::kReluGradient); ++i)
      ops.push_back(&ElementwiseOp(static_cast<Function>(i)));
    return ops;
  }());
  return *table;
}

const Op* FindStoredOp(std::string_view name) {
  const auto* const found = std::ranges::find(StoredOps(), name, &Op::name);
  return found == StoredOps().end() ? nullptr : *found;
}

}  // namespace lockstep::graph

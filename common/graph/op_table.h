// The ops that a model file may hold: all that prediction can need. The others
// appear only in training and in gradients, so their shape rules trust their
// callers.
#pragma once

#include <string_view>

#include "absl/types/span.h"
#include "common/graph/op.h"

namespace lockstep::graph {

absl::Span<const Op* const> StoredOps();

// Null if none of them has that name.
const Op* FindStoredOp(std::string_view name);

}  // namespace lockstep::graph

// Which row of its input's embedding table each id has. v1::Ids says how the
// columns of an input share that table.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "common/base/id_layout.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The Ids that hold the vocabulary of that feature: its own, or those that it
// shares.
const v1::Ids& IdVocabulary(const v1::Encoding& encoding, int feature);

// The table's rows for that feature, with the one for unknown values.
int64_t IdSlotCount(const v1::Encoding& encoding, int feature);

// The places in encoding.features() of the input's columns under `ids`.
std::vector<int> IdFeaturesOf(const v1::Encoding& encoding, int input);

// All zero if the input has no such columns.
IdLayout IdLayoutOf(const v1::Encoding& encoding, int input);

// Call it once the vocabularies are complete, or have grown. It gives the
// columns of each input their rows, one after the other, and one size of bag.
// Fails if an input has more rows than the limit.
absl::Status AssignIdSlots(v1::Encoding& encoding);

}  // namespace lockstep

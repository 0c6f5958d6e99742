// How a model that a run starts from takes in the categories and words that it
// lacks. They get inputs of their own, whose weights start as those of the
// slot for unseen values, so the grown model at first predicts as the old one.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/statistics/value_counts.h"
#include "common/data/tokenizers/vocabulary.h"
#include "common/formats/model_file.h"

namespace lockstep {

// Extends the plan's inherited encoding, and notes what it takes in and what it
// leaves out. `new_values` has those of each feature, and `words` all words.
absl::Status GrowEncoding(const v1::JobSpec& job,
                          absl::Span<const ValueCounts> new_values,
                          const WordCounts& words, v1::Plan& plan);

// The model's weights, laid out for an `encoding` that grew from its own.
absl::StatusOr<std::vector<float>> GrownWeights(const Model& model,
                                                const v1::JobSpec& job,
                                                const v1::Encoding& encoding);

}  // namespace lockstep

// Joins a model with its loss and its optimizer, and compiles the programs that
// a Replica runs. It allocates no tensor, so it also tells how much memory they
// will need.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/graph/chunks.h"
#include "common/nn/loss.h"
#include "common/nn/model_graph.h"
#include "common/nn/optimizer.h"
#include "common/nn/scores.h"
#include "common/nn/sparse_tables.h"

namespace lockstep {

struct StepOptions {
  // For each of the model's outputs. Without any, it only predicts.
  std::vector<Loss> losses;
  std::optional<Optimizer> optimizer;  // Without one, it only evaluates.
  bool weighted = false;               // Whether each label has a weight.
  // How a row could be packed. It is, if the model gains from that.
  std::vector<PackedSegment> segments;
  graph::CompileOptions compile;
  Sparsity sparsity;
};

// Where each output and its labels lie in a row of the arrays.
std::vector<OutputPlace> OutputPlaces(const ModelGraph& model,
                                      absl::Span<const Loss> losses);

struct StepPrograms {
  // The arrays that the programs are bound to.
  enum Array {
    kFeatures,
    kLabels,
    kLabelWeights,
    kOutputs,
    kLosses,     // One for each label, not weighted.
    kCounted,    // See Scores. Only if `masked`.
    kTerms,      // See Scores.
    kLossScale,  // For each output, its loss's weight over its batch's labels.
    kWeights,
    kSlots,  // [slots, weights]
    kRates,  // Optimizer::Rates
    kPenalty,
    // For each of `tables`, under clipnorm or global_clipnorm.
    kTableNorms,
    kClippingFactors,
    kTableGradients,  // Those that lists are spread into.
    // From here on, two for each use of each table: the ids, and the gradient
    // of what they gather.
    kArrayCount
  };

  // Returns InvalidArgument if the backward pass breaks a graph's limits.
  static absl::StatusOr<StepPrograms> Of(const ModelGraph& model,
                                         const StepOptions& options);

  // The most floats in the lists of `rows` rows, counting each id as one.
  int64_t ListFloats(int64_t rows) const;
  int64_t SpreadFloats() const;  // In kTableGradients.

  // The programs take turns in one workspace of this size.
  int64_t WorkspaceFloats(graph::Chunks chunks) const;
  // The largest chunks whose workspace fits in `bytes` or, if none does, those
  // with the smallest workspace.
  graph::Chunks ChooseChunks(LaneRange held, int64_t max_rows,
                             int64_t bytes) const;

  graph::Program evaluation;  // With the weights' average, if there is one.
  graph::Program training;    // Empty without an optimizer.
  graph::Program penalty;     // Empty without a regularizer.

  std::vector<SparseTable> tables;
  bool clips_norms = false;

  bool packed = false;
  bool masked = false;  // Whether any output is.
  // The floats in one row of the arrays.
  int64_t input_width = 0;
  int64_t output_width = 0;
  int64_t labels = 0;
  int64_t terms = 0;
  std::vector<OutputPlace> places;  // Of each output among those.
};

}  // namespace lockstep

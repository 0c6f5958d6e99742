// What a job predicts, and what follows from each output's loss. A job has one
// output, made of data.label, `loss` and `metrics`, or it lists them under
// `outputs`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/job.pb.h"

namespace lockstep {

struct JobOutput {
  // Its `weight` is data.weight if it has no weights of its own. Its `name` is
  // what goes into the names of its metrics and predictions, and may be empty.
  v1::Output spec;
  // Its place under `outputs`, or -1 if the job has none.
  int listed_at = -1;
  // Whether the job has the loss `graph`. Unless it predicts values, `spec` has
  // in its place the loss whose way of reading the output it asks for.
  bool by_graph = false;

  // Where the job has one of v1::Output's keys, for messages. "label" gives
  // "data.label" or "outputs[1].label".
  std::string Key(std::string_view key) const;
  // "rmse" gives "stars_rmse", or "rmse" for an output without a name.
  std::string MetricName(std::string_view metric) const;
};

// The job's outputs in order, whichever way it writes them.
std::vector<JobOutput> OutputsOf(const v1::JobSpec& job);

// Whether its loss reads neither label columns nor an input in their place.
inline bool LacksLabel(const v1::Output& output) {
  return output.loss().has_in_batch_softmax() ||
         (output.loss().has_graph() && output.label().empty() &&
          !output.has_reconstructs());
}

// Whether it has label columns. The others learn from the inputs alone.
inline bool HasLabel(const v1::Output& output) {
  return !output.has_reconstructs() && !LacksLabel(output);
}

// The name of the loss as the job has it, for display.
std::string LossName(const JobOutput& output);

// The `graph` layer that computes the loss `graph`, or null if no output has
// that loss or no layer computes one.
const v1::OpGraph* GraphOfLoss(const v1::JobSpec& job);

// Whether the output is logits.
bool IsClassifier(const v1::Loss& loss);
// Whether they are those of classes that exclude each other.
bool PicksOneClass(const v1::Loss& loss);
// Whether a classifier's labels are probabilities, one for each logit.
bool HasSoftLabels(const v1::Loss& loss);
// Whether the label is an array with a class's index for each step or pixel.
bool HasClassIndices(const v1::Loss& loss);
// Whether the labels name classes. Otherwise they are numbers.
inline bool HasClassLabels(const v1::Loss& loss) {
  return IsClassifier(loss) && !HasSoftLabels(loss) && !HasClassIndices(loss);
}
// Whether shifting the labels would change what the loss means.
bool NeedsRawLabels(const v1::Loss& loss);

// The options that all four cross-entropies have.
v1::CrossEntropy EntropyOptions(const v1::Loss& loss);
// Those of either focal loss, or null for any other.
const v1::FocalCrossEntropy* FocalOptions(const v1::Loss& loss);

}  // namespace lockstep

// Computes what `lockstep evaluate` reports from a model's outputs, with the
// same metrics as training uses. Predictor feeds it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/formats/model_file.h"
#include "common/model/model_outputs.h"
#include "common/nn/scores.h"

namespace lockstep {

struct OutputEvaluation {
  struct Outcome {
    int label = 0;  // Which label column or class, if each is a choice.
    int actual = 0;
    int predicted = 0;

    auto operator<=>(const Outcome&) const = default;
  };

  int64_t rows = 0;  // Those that have its label.
  // How many rows had each outcome. It is empty for numbers, and for an array
  // of probabilities.
  std::map<Outcome, int64_t> confusion;
  // For tags, the entities of each of their types.
  std::vector<ClassCounts> entities;
};

struct Evaluation {
  int64_t rows = 0;
  int64_t unlabelled_rows = 0;
  bool all_padding = false;  // Whether no label of those rows counts.
  MetricValues metrics;
  std::vector<OutputEvaluation> outputs;
};

// Accumulates an Evaluation over batches. The model must outlive it. Not
// thread-safe.
class Evaluator {
 public:
  // `penalty` is what the model's regularizers add to the loss.
  Evaluator(const Model& model, double penalty);

  // Takes the network's results for a batch of `rows` labelled rows.
  void Add(const Scores& scores, int64_t rows);
  // Counts rows that were skipped because they have no label.
  void AddUnlabelled(int64_t rows) { so_far_.unlabelled_rows += rows; }

  // The result for all rows so far.
  Evaluation Result() const;

 private:
  const std::vector<ModelOutput> outputs_;
  const Metrics metrics_;
  const double penalty_;
  std::vector<double> sums_;
  std::vector<AucSketch> sketches_;
  Evaluation so_far_;
};

}  // namespace lockstep

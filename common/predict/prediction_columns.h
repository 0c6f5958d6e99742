// Turns a network's outputs into the columns that `lockstep predict` adds to
// its input. docs/commands.md lists their names and their types.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/tables/table_writer.h"
#include "common/model/model_outputs.h"

namespace lockstep {

struct PredictionColumnOptions {
  std::string name = "prediction";
  // Whether a class has the probability of each class beside it.
  bool probabilities = false;
  // Whether the network's input is a last column, which Predictor fills.
  bool encoded = false;
  // Whether to leave out reconstructions, so that every step of the horizon has
  // the same columns.
  bool forecast = false;
  // If above 0, the network ends in a layer of that many values, and they are
  // the only column of predictions.
  int64_t layer_values = 0;

  bool operator==(const PredictionColumnOptions&) const = default;
};

// Whether any of the model's outputs is a classifier.
bool HasProbabilities(const v1::ModelInfo& info);

// Refuses what the model cannot give. The message starts with the option.
absl::Status CheckColumnOptions(const v1::ModelInfo& info,
                                const PredictionColumnOptions& options);

// The columns come step by step of a window's horizon, and within a step output
// by output. The model's description must outlive it.
class PredictionColumns {
 public:
  PredictionColumns(const v1::ModelInfo& info,
                    const PredictionColumnOptions& options);

  // The columns without any rows.
  const std::vector<AddedColumn>& empty() const { return empty_; }

  // Appends the values of `rows` rows to a copy of those. The lists of an
  // output of tags are left empty, for its Tagger to fill.
  void Append(const Scores& scores, int64_t rows,
              absl::Span<AddedColumn> columns) const;
  // The part of such a copy that belongs to an output of tags.
  absl::Span<AddedColumn> OfTags(int output,
                                 absl::Span<AddedColumn> columns) const;

 private:
  // One column of predictions, and the probabilities that follow it.
  struct Part {
    int output = 0;
    const v1::Label* label = nullptr;
    // Its values among those of the output. A class has only its first logit.
    int64_t first = 0;
    int64_t count = 1;
    size_t first_column = 0;
    size_t columns = 1;
  };

  void AddStep(int output, int64_t step,
               const PredictionColumnOptions& options);
  void AddColumns(const Part& part, const std::string& suffix,
                  const PredictionColumnOptions& options);
  // Appends one row of one part to that part's `columns`.
  void AppendRow(const Part& part, const float* values,
                 absl::Span<AddedColumn> columns) const;

  bool of_layer_ = false;
  std::vector<ModelOutput> outputs_;
  std::vector<Part> parts_;
  std::vector<AddedColumn> empty_;
};

}  // namespace lockstep

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/tables/table_writer.h"
#include "common/encoder/sentence_encoder.h"
#include "common/formats/model_file.h"
#include "common/model/objective.h"
#include "common/nn/replica.h"

namespace lockstep {

struct Evaluation {
  struct Outcome {
    int label = 0;
    int actual = 0;
    int predicted = 0;

    auto operator<=>(const Outcome&) const = default;
  };

  int64_t rows = 0;
  int64_t unlabelled_rows = 0;
  MetricValues metrics;
  std::map<Outcome, int64_t> confusion;  // A classifier's rows with each.
};

// Runs a trained model on raw rows. The device and the model must outlive it.
class Predictor {
 public:
  // If `weighted`, Score() weighs the loss by the job's data.weight. An encoder
  // runs on `threads` of its own.
  static absl::StatusOr<std::unique_ptr<Predictor>> Create(Device& device,
                                                           const Model& model,
                                                           bool weighted,
                                                           int threads);

  const v1::ModelInfo& info() const { return info_; }
  const RowEncoder& encoder() const { return encoder_; }
  RowEncoder& encoder() { return encoder_; }

  // Empty columns. For each step of the horizon they are each label's
  // prediction and, if asked, its classes' probabilities. The network's input
  // comes last, if it is `encoded`.
  std::vector<AddedColumn> Columns(const std::string& name, bool probabilities,
                                   bool encoded) const;

  // Refills what Columns() returned. Feature i is the batch's column
  // features[i].
  absl::Status Predict(const Batch& batch, absl::Span<const int> features,
                       absl::Span<AddedColumn> columns);

  // The same for examples that are packed already. A null one has no
  // prediction.
  absl::Status PredictPacked(absl::Span<const float* const> examples,
                             absl::Span<AddedColumn> columns);

  // `values` starts with the encoder's Columns().
  absl::Status Score(const Batch& values, const Batch& labels);
  absl::Status ScorePacked(absl::Span<const float* const> examples,
                           int64_t unlabelled);
  // Of all the rows scored.
  Evaluation Evaluate() const;

 private:
  Predictor(const Model& model, bool weighted, int64_t max_rows,
            std::unique_ptr<SentenceEncoder> vectors);

  // Where that many rows can be packed.
  std::vector<float*> Places(int64_t rows);
  absl::Status Append(absl::Span<const float* const> examples,
                      absl::Span<AddedColumn> columns);
  absl::StatusOr<Scores> Run(int64_t count);
  void Count(const Scores& scores, int64_t rows);
  // Appends to the `columns` of one label, from its outputs in each of `rows`
  // rows.
  void AddPredictions(int64_t label, const Scores& scores, int64_t rows,
                      absl::Span<AddedColumn> columns) const;

  const v1::ModelInfo& info_;
  const std::unique_ptr<SentenceEncoder> vectors_;
  RowEncoder encoder_;
  const OutputMeaning meaning_;
  const Metrics metrics_;
  const int64_t max_rows_;
  std::vector<float> packed_;
  std::unique_ptr<Replica> replica_;
  std::vector<double> tally_;
  AucSketch scores_;
  double penalty_ = 0;
  Evaluation so_far_;
};

}  // namespace lockstep

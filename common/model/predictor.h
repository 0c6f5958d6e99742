#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/row_encoder.h"
#include "common/data/table_writer.h"
#include "common/model/model_file.h"
#include "common/model/objective.h"
#include "common/nn/replica.h"

namespace lockstep {

struct Evaluation {
  int64_t rows = 0;
  int64_t unlabelled_rows = 0;
  MetricValues metrics;
};

// Runs a trained model on raw rows. The device must outlive it.
class Predictor {
 public:
  // If `weighted`, Score() weighs the loss by the job's data.weight.
  static absl::StatusOr<std::unique_ptr<Predictor>> Create(
      Device& device, Model model, bool weighted = false);

  const v1::ModelInfo& info() const { return info_; }
  const RowEncoder& encoder() const { return encoder_; }

  // The prediction and, if asked, each class's probability, as empty columns.
  std::vector<AddedColumn> Columns(const std::string& name,
                                   bool probabilities) const;

  // Refills what Columns() returned. Feature i is the batch's column
  // features[i].
  absl::Status Predict(const Batch& batch, absl::Span<const int> features,
                       absl::Span<AddedColumn> columns);

  // `values` starts with the encoder's Columns().
  absl::Status Score(const Batch& values, const Batch& labels);
  // Of all the rows scored.
  Evaluation Evaluate() const;

 private:
  Predictor(v1::ModelInfo info, bool weighted);
  // Runs the network on the first `count` of the packed rows.
  absl::StatusOr<Scores> Run(int64_t count);
  void AddPrediction(const float* outputs,
                     absl::Span<AddedColumn> columns) const;

  const v1::ModelInfo info_;
  RowEncoder encoder_;
  const OutputMeaning meaning_;
  const Metrics metrics_;
  const int64_t max_rows_;
  std::vector<float> packed_;
  std::unique_ptr<Replica> replica_;
  std::vector<double> tally_;
  int64_t unlabelled_rows_ = 0;
};

}  // namespace lockstep

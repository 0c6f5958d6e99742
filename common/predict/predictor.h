// Runs a trained model on raw rows, for `lockstep predict` and `lockstep
// evaluate`. It encodes them as in training and uses the same kernels, so a
// row's prediction has the same bits in any batch and on any device.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/tables/table_writer.h"
#include "common/encoder/sentence_encoder.h"
#include "common/formats/model_file.h"
#include "common/nn/replica.h"
#include "common/predict/evaluator.h"
#include "common/predict/lane_batches.h"
#include "common/predict/prediction_columns.h"
#include "common/predict/tagger.h"

namespace lockstep {

// The device and the model must outlive it. Not thread-safe.
class Predictor {
 public:
  struct Options {
    // Whether it is for Score(), and so computes the losses too.
    bool scores = false;
    // For each output, the column by which Score() weighs its loss, as in
    // RowEncoder.
    std::vector<std::string> weights;
    PredictionColumnOptions columns;
    // If set, the layer whose values it gives in place of predictions.
    std::string layer;
    // A pretrained text encoder runs on threads of its own, and so does the
    // decoding of images.
    int threads = 1;
  };

  static absl::StatusOr<std::unique_ptr<Predictor>> Create(Device& device,
                                                           const Model& model,
                                                           Options options);

  const v1::ModelInfo& info() const { return model_.info; }
  const RowEncoder& encoder() const { return encoder_; }
  RowEncoder& encoder() { return encoder_; }

  // Takes the place of Options::columns.
  void SetColumns(const PredictionColumnOptions& options);
  // The empty columns that Predict() fills.
  const std::vector<AddedColumn>& Columns() const { return columns_.empty(); }

  // Refills a copy of Columns(). Feature i is the batch's column
  // features[i]. A row whose broken image the model skips has no prediction.
  absl::Status Predict(const Batch& batch, absl::Span<const int> features,
                       absl::Span<AddedColumn> columns);

  // The same for examples that encoder() has already packed. A null one has no
  // prediction.
  absl::Status PredictPacked(absl::Span<const float* const> examples,
                             absl::Span<AddedColumn> columns);

  // These add labelled rows to the evaluation. `values` starts with the
  // encoder's Columns().
  absl::Status Score(const Batch& values, const Batch& labels);
  absl::Status ScorePacked(absl::Span<const float* const> examples,
                           int64_t unlabelled);
  // The metrics of all the rows scored. No more may follow.
  absl::StatusOr<Evaluation> Evaluate();

 private:
  Predictor(const Model& model, const Options& options, int64_t max_rows,
            double penalty, std::unique_ptr<SentenceEncoder> vectors);

  // These two take rows whose images are loaded. The first appends to
  // `columns`.
  absl::Status PredictLoaded(const Batch& batch, absl::Span<const int> features,
                             absl::Span<AddedColumn> columns);
  absl::Status ScoreLoaded(const Batch& values, const Batch& labels);
  // Visits the batch's rows with their images' bytes, without any that are
  // broken. `features` is as in Predict().
  absl::Status LoadImages(const Batch& batch, absl::Span<const int> features,
                          ImageLoader::Visitor visit);
  // Scratch memory for that many packed rows.
  std::vector<float*> PackedRows(int64_t rows);
  // Writes a packed example to that row of the next batch.
  void Stage(const float* example, const BatchSlots& slots, int64_t row) const;
  // Tags the rest of each text of the `rows` that were just appended.
  absl::Status FinishTags(Tagger& tagger, absl::Span<float* const> rows,
                          absl::Span<AddedColumn> columns);
  absl::Status Append(absl::Span<const float* const> examples,
                      absl::Span<AddedColumn> columns);
  absl::StatusOr<Scores> Run(int64_t count, const LaneLayout& layout = {});
  absl::Status ScoreBatch(absl::Span<const float* const> examples,
                          const LaneLayout& layout = {});

  const Model& model_;
  const std::unique_ptr<SentenceEncoder> vectors_;
  RowEncoder encoder_;
  const bool has_images_;
  const Storage storage_;  // For the images that cells name.
  PredictionColumnOptions column_options_;
  PredictionColumns columns_;
  const int64_t max_rows_;
  std::vector<float> packed_;
  std::unique_ptr<Device> checking_device_;  // Only for Model::unchecked.
  std::unique_ptr<Replica> replica_;
  std::vector<Tagger> taggers_;  // One for each output of tags.
  Evaluator evaluator_;
  std::optional<LaneBatches> lanes_;  // Only for a loss that needs them.
};

}  // namespace lockstep

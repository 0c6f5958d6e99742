#include "common/model/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

std::vector<float> Probabilities(const OutputMeaning& meaning,
                                 const float* logits) {
  if (meaning.loss == Loss::kBinaryCrossEntropy)
    return {scalar::Sigmoid(-logits[0]), scalar::Sigmoid(logits[0])};
  const float largest = *std::max_element(logits, logits + meaning.classes);
  std::vector<float> shares(meaning.classes);
  float sum = 0;
  for (int64_t i = 0; i < meaning.classes; ++i) {
    shares[i] = scalar::Exp(logits[i] - largest);
    sum += shares[i];
  }
  for (float& share : shares) share /= sum;
  return shares;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Predictor>> Predictor::Create(Device& device,
                                                             Model model,
                                                             bool weighted) {
  auto predictor =
      absl::WrapUnique(new Predictor(std::move(model.info), weighted));
  ABSL_ASSIGN_OR_RETURN(
      predictor->replica_,
      Replica::Create(device, std::move(model.architecture.network),
                      model.weights,
                      {.loss = LossOf(predictor->info_.job()),
                       .max_rows = predictor->max_rows_,
                       .weighted = weighted}));
  return predictor;
}

Predictor::Predictor(v1::ModelInfo info, bool weighted)
    : info_(std::move(info)),
      encoder_(info_.encoding(), weighted ? info_.job().data().weight() : ""),
      meaning_(MeaningOf(info_.job(), info_.encoding().label())),
      metrics_(MetricsOf(info_.job(), info_.encoding().label())),
      max_rows_(std::clamp<int64_t>(info_.job().batch_size(), 32, 1024)),
      packed_(max_rows_ * encoder_.layout().width()),
      tally_(metrics_.tally_size()) {}

absl::StatusOr<Scores> Predictor::Run(int64_t count) {
  const RowLayout& layout = encoder_.layout();
  const BatchSlots slots = replica_->NextBatch();
  for (int64_t i = 0; i < count; ++i) {
    const float* const row = &packed_[i * layout.width()];
    layout.Unpack(row, &slots.features[i * layout.input_width()]);
    slots.labels[i] = row[layout.label()];
    if (layout.has_weight()) slots.weights[i] = row[layout.weight()];
  }
  replica_->Stage(count);
  replica_->Evaluate();
  return replica_->Finish();
}

std::vector<AddedColumn> Predictor::Columns(const std::string& name,
                                            bool probabilities) const {
  const v1::Label& label = info_.encoding().label();
  if (!label.has_classes()) return {{name, std::vector<float>()}};
  std::vector<AddedColumn> columns = {{name, std::vector<std::string>()}};
  for (const std::string& value : label.classes().values()) {
    if (probabilities)
      columns.push_back({"probability_" + value, std::vector<float>()});
  }
  return columns;
}

absl::Status Predictor::Predict(const Batch& batch,
                                absl::Span<const int> features,
                                absl::Span<AddedColumn> columns) {
  for (AddedColumn& column : columns)
    std::visit([](auto& values) { values.clear(); }, column.values);
  for (int64_t begin = 0; begin < batch.rows(); begin += max_rows_) {
    Batch part = batch.Slice(begin, max_rows_);
    std::vector<float*> rows(part.rows());
    for (int64_t i = 0; i < part.rows(); ++i)
      rows[i] = &packed_[i * encoder_.layout().width()];
    ABSL_RETURN_IF_ERROR(
        encoder_.PackFeatures(part, part.AllRows(), rows, features));
    ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(part.rows()));
    for (int64_t i = 0; i < part.rows(); ++i)
      AddPrediction(&scores.outputs[i * scores.width], columns);
  }
  return absl::OkStatus();
}

void Predictor::AddPrediction(const float* outputs,
                              absl::Span<AddedColumn> columns) const {
  const v1::Label& label = info_.encoding().label();
  if (!label.has_classes()) {
    std::get<std::vector<float>>(columns[0].values)
        .push_back(outputs[0] * label.number().scale() +
                   label.number().offset());
    return;
  }
  std::get<std::vector<std::string>>(columns[0].values)
      .push_back(label.classes().values(meaning_.PredictedClass(outputs)));
  if (columns.size() == 1) return;
  const std::vector<float> shares = Probabilities(meaning_, outputs);
  for (size_t i = 0; i < shares.size(); ++i)
    std::get<std::vector<float>>(columns[i + 1].values).push_back(shares[i]);
}

absl::Status Predictor::Score(const Batch& values, const Batch& labels) {
  for (int64_t begin = 0; begin < values.rows(); begin += max_rows_) {
    Batch some_values = values.Slice(begin, max_rows_);
    Batch some_labels = labels.Slice(begin, max_rows_);
    int64_t count = 0;
    ABSL_RETURN_IF_ERROR(encoder_.PackLabelled(some_values, some_labels, [&] {
      return &packed_[count++ * encoder_.layout().width()];
    }));
    unlabelled_rows_ += some_values.rows() - count;
    ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(count));
    metrics_.Add(scores, 0, count, absl::MakeSpan(tally_));
  }
  return absl::OkStatus();
}

Evaluation Predictor::Evaluate() const {
  Evaluation evaluation = {.rows = static_cast<int64_t>(Metrics::Rows(tally_)),
                           .unlabelled_rows = unlabelled_rows_};
  AppendMetrics(info_.job(), metrics_.Read(tally_), "", evaluation.metrics);
  return evaluation;
}

}  // namespace lockstep

#include "common/model/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/kernels/scalar_math.h"
#include "common/nn/adjustments.h"

namespace lockstep {
namespace {

void Empty(absl::Span<AddedColumn> columns) {
  for (AddedColumn& column : columns) {
    std::visit([](auto& values) { values.clear(); }, column.values);
    column.present.clear();
  }
}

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
                                                             bool weighted,
                                                             int threads) {
  std::unique_ptr<SentenceEncoder> vectors;
  if (const v1::TextEncoding& text = model.info.encoding().text();
      text.has_encoder()) {
    ABSL_ASSIGN_OR_RETURN(
        vectors, SentenceEncoder::Create(text.encoder(),
                                         std::move(model.encoder), threads));
  }
  auto predictor = absl::WrapUnique(
      new Predictor(std::move(model.info), weighted, std::move(vectors)));
  predictor->penalty_ =
      Penalty(model.architecture.network.parameters(), model.weights);
  ABSL_ASSIGN_OR_RETURN(
      predictor->replica_,
      Replica::Create(device, std::move(model.architecture.network),
                      model.weights,
                      {.loss = LossOf(predictor->info_.job()),
                       .max_rows = predictor->max_rows_,
                       .weighted = weighted}));
  return predictor;
}

Predictor::Predictor(v1::ModelInfo info, bool weighted,
                     std::unique_ptr<SentenceEncoder> vectors)
    : info_(std::move(info)),
      vectors_(std::move(vectors)),
      encoder_(info_.encoding(), weighted ? info_.job().data().weight() : "",
               vectors_.get()),
      meaning_(MeaningOf(info_.job(), info_.encoding())),
      metrics_(MetricsOf(info_.job(), info_.encoding())),
      // An encoder's threads need many texts to share.
      max_rows_(std::clamp<int64_t>(info_.job().batch_size(),
                                    vectors_ ? 512 : 32, 1024)),
      packed_(max_rows_ * encoder_.layout().width()),
      tally_(metrics_.tally_size()) {}

std::vector<float*> Predictor::Places(int64_t rows) {
  std::vector<float*> places(rows);
  for (int64_t i = 0; i < rows; ++i)
    places[i] = &packed_[i * encoder_.layout().width()];
  return places;
}

absl::StatusOr<Scores> Predictor::Run(int64_t count) {
  replica_->Stage(count);
  replica_->Evaluate();
  return replica_->Finish();
}

std::vector<AddedColumn> Predictor::Columns(const std::string& name,
                                            bool probabilities) const {
  std::vector<AddedColumn> columns;
  for (int64_t i = 0; i < meaning_.labels(); ++i) {
    const v1::Label& label = LabelAt(info_.encoding(), i);
    const int labels = encoder_.layout().labels();
    std::string own = labels > 1 ? "_" + label.column() : "";
    if (i >= labels) absl::StrAppend(&own, "_plus_", i / labels);
    columns.push_back({name + own});
    if (label.has_classes()) columns.back().values = std::vector<std::string>();
    for (const std::string& value : label.classes().values()) {
      if (probabilities)
        columns.push_back({absl::StrCat("probability", own, "_", value)});
    }
  }
  return columns;
}

absl::Status Predictor::Predict(const Batch& batch,
                                absl::Span<const int> features,
                                absl::Span<AddedColumn> columns) {
  Empty(columns);
  for (int64_t begin = 0; begin < batch.rows(); begin += max_rows_) {
    Batch part = batch.Slice(begin, max_rows_);
    const std::vector<float*> rows = Places(part.rows());
    ABSL_RETURN_IF_ERROR(
        encoder_.PackFeatures(part, part.AllRows(), rows, features));
    ABSL_RETURN_IF_ERROR(Append({rows.data(), rows.size()}, columns));
  }
  return absl::OkStatus();
}

absl::Status Predictor::PredictPacked(absl::Span<const float* const> examples,
                                      absl::Span<AddedColumn> columns) {
  Empty(columns);
  for (size_t begin = 0; begin < examples.size(); begin += max_rows_)
    ABSL_RETURN_IF_ERROR(Append(examples.subspan(begin, max_rows_), columns));
  return absl::OkStatus();
}

absl::Status Predictor::Append(absl::Span<const float* const> examples,
                               absl::Span<AddedColumn> columns) {
  const RowLayout& layout = encoder_.layout();
  const BatchSlots slots = replica_->NextBatch();
  int64_t count = 0;
  for (const float* const example : examples) {
    if (example)
      layout.Unpack(example, &slots.features[count++ * layout.input_width()]);
  }
  ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(count));
  count = 0;
  for (const float* const example : examples) {
    if (example)
      AddPrediction(&scores.outputs[count++ * scores.width], columns);
    for (AddedColumn& column : columns) {
      column.present.push_back(example != nullptr);
      std::visit([&](auto& values) { values.resize(column.present.size()); },
                 column.values);
    }
  }
  return absl::OkStatus();
}

void Predictor::AddPrediction(const float* outputs,
                              absl::Span<AddedColumn> columns) const {
  const size_t each = columns.size() / meaning_.labels();
  for (int64_t i = 0; i < meaning_.labels(); ++i, columns.remove_prefix(each)) {
    const v1::Label& label = LabelAt(info_.encoding(), i);
    if (!label.has_classes()) {
      std::get<std::vector<float>>(columns[0].values)
          .push_back(outputs[i] * label.number().scale() +
                     label.number().offset());
      continue;
    }
    std::get<std::vector<std::string>>(columns[0].values)
        .push_back(
            label.classes().values(meaning_.PredictedClass(outputs + i)));
    if (each == 1) continue;
    const std::vector<float> shares = Probabilities(meaning_, outputs + i);
    for (size_t j = 0; j < shares.size(); ++j)
      std::get<std::vector<float>>(columns[j + 1].values).push_back(shares[j]);
  }
}

void Predictor::Count(const Scores& scores, int64_t rows) {
  metrics_.Add(scores, 0, rows, absl::MakeSpan(tally_));
  const int64_t labels = meaning_.labels();
  for (int64_t i = 0; meaning_.classes > 0 && i < rows * labels; ++i) {
    ++so_far_.confusion[{static_cast<int>(i % encoder_.layout().labels()),
                         static_cast<int>(scores.labels[i]),
                         static_cast<int>(meaning_.PredictedClass(
                             &scores.outputs[i * (scores.width / labels)]))}];
  }
}

absl::Status Predictor::Score(const Batch& values, const Batch& labels) {
  for (int64_t begin = 0; begin < values.rows(); begin += max_rows_) {
    Batch some_values = values.Slice(begin, max_rows_);
    Batch some_labels = labels.Slice(begin, max_rows_);
    const std::vector<float*> rows = Places(some_values.rows());
    size_t count = 0;
    ABSL_RETURN_IF_ERROR(encoder_.PackLabelled(some_values, some_labels,
                                               [&] { return rows[count++]; }));
    ABSL_RETURN_IF_ERROR(
        ScorePacked({rows.data(), count}, rows.size() - count));
  }
  return absl::OkStatus();
}

absl::Status Predictor::ScorePacked(absl::Span<const float* const> examples,
                                    int64_t unlabelled) {
  so_far_.unlabelled_rows += unlabelled;
  for (size_t begin = 0; begin < examples.size(); begin += max_rows_) {
    const auto some = examples.subspan(begin, max_rows_);
    const BatchSlots slots = replica_->NextBatch();
    for (size_t i = 0; i < some.size(); ++i)
      encoder_.layout().Fill(some[i], slots, i);
    ABSL_ASSIGN_OR_RETURN(const Scores scores, Run(some.size()));
    Count(scores, some.size());
  }
  return absl::OkStatus();
}

Evaluation Predictor::Evaluate() const {
  Evaluation evaluation = so_far_;
  evaluation.rows = static_cast<int64_t>(Metrics::Rows(tally_));
  std::vector<double> tally = tally_;
  Metrics::AddPenalty(penalty_, absl::MakeSpan(tally));
  AppendMetrics(info_.job(), metrics_.Read(tally), "", evaluation.metrics);
  return evaluation;
}

}  // namespace lockstep

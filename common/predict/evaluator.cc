#include "common/predict/evaluator.h"

namespace lockstep {

Evaluator::Evaluator(const Model& model, double penalty)
    : info_(model.info),
      meaning_(MeaningOf(info_.job(), info_.encoding())),
      metrics_(MetricsOf(info_.job(), info_.encoding())),
      penalty_(penalty),
      sums_(metrics_.sum_count()) {}

void Evaluator::Add(const Scores& scores, int64_t rows) {
  metrics_.Add(scores, 0, rows, absl::MakeSpan(sums_), auc_);
  // A forecast has one target for each label column and step of the horizon.
  const int64_t targets = meaning_.labels();
  const int label_columns = 1 + info_.encoding().more_labels_size();
  for (int64_t i = 0; meaning_.classes > 0 && i < rows * targets; ++i) {
    const float* const logits = &scores.outputs[i * (scores.width / targets)];
    ++so_far_.confusion[{static_cast<int>(i % label_columns),
                         static_cast<int>(scores.labels[i]),
                         static_cast<int>(meaning_.PredictedClass(logits))}];
  }
}

Evaluation Evaluator::Result() const {
  Evaluation evaluation = so_far_;
  evaluation.rows = static_cast<int64_t>(Metrics::Rows(sums_));
  std::vector<double> sums = sums_;
  Metrics::AddPenalty(penalty_, absl::MakeSpan(sums));
  AppendMetrics(info_.job(), metrics_.Read(sums, auc_), "", evaluation.metrics);
  return evaluation;
}

}  // namespace lockstep

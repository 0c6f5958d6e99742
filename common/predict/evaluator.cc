#include "common/predict/evaluator.h"

#include <cmath>

namespace lockstep {
namespace {

void CountOutcomes(const ModelOutput& output, const Scores& scores,
                   const OutputPlace& place, int64_t rows,
                   OutputEvaluation& counts) {
  if (output.form == ModelOutput::kNumbers ||
      output.form == ModelOutput::kValues ||
      (output.form == ModelOutput::kProbabilities && output.HasArrays()))
    return;
  const OutputMeaning& meaning = output.meaning;
  // A forecast has a choice for each label column and step of the horizon.
  int64_t columns = std::ssize(output.target.labels);
  if (output.form == ModelOutput::kLikeliest) columns = 1;
  if (output.form == ModelOutput::kMultiLabel) columns = place.labels;
  counts.entities.resize(meaning.tags.types().size());
  for (int64_t row = 0; row < rows; ++row) {
    const float* const logits =
        &scores.outputs[row * scores.width + place.first];
    const int64_t first = row * scores.label_width + place.first_label;
    const float* const labels = &scores.labels[first];
    if (std::isnan(labels[0])) continue;
    if (output.form == ModelOutput::kTags) {
      meaning.CountEntities(logits, labels, &scores.counted[first],
                            absl::MakeSpan(counts.entities));
    }
    for (int64_t at = 0; at < place.labels; at += meaning.labels_per_choice()) {
      if (place.masked && scores.counted[first + at] == 0) continue;
      const float* const own = logits + at * meaning.values_per_label();
      ++counts.confusion[{static_cast<int>(at % columns),
                          static_cast<int>(meaning.ActualClass(labels + at)),
                          static_cast<int>(meaning.PredictedClass(own))}];
    }
  }
}

}  // namespace

Evaluator::Evaluator(const Model& model, double penalty)
    : outputs_(ModelOutputs(model.info.job(), model.info.encoding())),
      metrics_(MetricsOf(model.info.job(), model.info.encoding(), model.graph)),
      penalty_(penalty),
      sums_(metrics_.sum_count()),
      sketches_(metrics_.sketch_count()) {
  so_far_.outputs.resize(outputs_.size());
}

void Evaluator::Add(const Scores& scores, int64_t rows) {
  metrics_.Add(scores, 0, rows, absl::MakeSpan(sums_),
               absl::MakeSpan(sketches_));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    CountOutcomes(outputs_[i], scores, scores.places[i], rows,
                  so_far_.outputs[i]);
  }
}

Evaluation Evaluator::Result() const {
  Evaluation evaluation = so_far_;
  evaluation.rows = static_cast<int64_t>(Metrics::Rows(sums_));
  evaluation.all_padding = !metrics_.HasLabels(sums_);
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    evaluation.outputs[i].rows =
        static_cast<int64_t>(metrics_.RowsOf(i, sums_));
  }
  std::vector<double> sums = sums_;
  Metrics::AddPenalty(penalty_, absl::MakeSpan(sums));
  AppendMetrics(metrics_.Read(sums, sketches_), "", evaluation.metrics);
  return evaluation;
}

}  // namespace lockstep

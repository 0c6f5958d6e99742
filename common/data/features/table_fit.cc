#include "common/data/features/table_fit.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/kind_table.h"
#include "common/data/spec/input_specs.h"

namespace lockstep {

TableFit::TableFit(DataConfig config, const v1::FitTask& task)
    : config_(std::move(config)),
      task_(task),
      fits_(NewColumnFits(config_, task)) {
  for (const auto& fit : fits_) {
    first_columns_.push_back(columns_.size());
    for (std::string& source : fit->Sources())
      columns_.push_back(std::move(source));
  }
  first_columns_.push_back(columns_.size());
  for (const OutputConfig& output : config_.outputs) {
    if (!output.weight.empty()) columns_.push_back(output.weight);
    if (!output.has_classes)
      labels_.resize(labels_.size() + output.labels.size());
  }
}

absl::Status TableFit::Add(Batch& values, const Batch& label_batch,
                           const Labels& labels, absl::Span<const Use> uses) {
  auto label = labels_.begin();
  for (size_t i = 0; i < config_.outputs.size(); ++i) {
    if (config_.outputs[i].has_classes) continue;
    for (const LabelValues& column : labels.outputs[i].columns) {
      ABSL_RETURN_IF_ERROR(
          (label++)->Add(label_batch, labels.outputs[i].rows, column,
                         [&](int row) { return uses[row] == kTraining; }));
    }
  }
  // The training rows, and after them those for validation.
  std::vector<int> rows;
  std::vector<int> validation;
  for (int row = 0; row < std::ssize(uses); ++row) {
    if (uses[row] != kNone)
      (uses[row] == kTraining ? rows : validation).push_back(row);
  }
  const int training = rows.size();
  rows.insert(rows.end(), validation.begin(), validation.end());
  for (size_t i = 0; i < fits_.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        fits_[i]->Add(values, first_columns_[i], rows, training));
  }
  int weight = first_columns_.back();
  for (size_t i = 0; i < config_.outputs.size(); ++i) {
    if (config_.outputs[i].weight.empty()) continue;
    ABSL_RETURN_IF_ERROR(
        ReadWeights(values, weight++, labels.outputs[i].rows).status());
  }
  return absl::OkStatus();
}

void TableFit::Save(v1::ScanResult& result) const {
  for (const auto& fit : fits_) fit->Save(result);
  for (const LabelFit& label : labels_) label.Save(*result.add_sums());
}

absl::Status TableFit::Merge(const v1::ScanResult& result) {
  if (result.sums_size() != std::ssize(fits_) + std::ssize(labels_))
    return MismatchedResultError();
  for (const auto& fit : fits_) ABSL_RETURN_IF_ERROR(fit->Merge(result));
  for (size_t i = 0; i < labels_.size(); ++i)
    ABSL_RETURN_IF_ERROR(labels_[i].Merge(result.sums(fits_.size() + i)));
  return absl::OkStatus();
}

absl::Status TableFit::Finish(const FitTotals& totals, v1::Plan& plan) const {
  v1::Encoding& encoding = *plan.mutable_encoding();
  std::vector<std::string> notes;
  for (int i = 0; i < std::ssize(fits_); ++i) {
    if (!fits_[i]->empty()) {
      ABSL_RETURN_IF_ERROR(fits_[i]->Finish(totals, encoding, notes));
      continue;
    }
    const v1::Feature& feature = task_.features(i);
    const InputConfig& input = config_.inputs[feature.input()];
    if (!TakesOtherColumns(config_.spec)) {
      return BadInput(
          "%s.%s: the column %s has no values; remove it from this list",
          input.key, feature.has_ids() ? "ids" : "features",
          Quoted(feature.column()));
    }
    plan.add_empty_columns(feature.column());
  }
  plan.mutable_notes()->Add(notes.begin(), notes.end());
  for (const InputConfig& input : config_.inputs) {
    if (config_.spec.inputs().empty()) {
      if (input.id_limit() > 0) encoding.set_id_limit(input.id_limit());
      break;
    }
    v1::InputEncoding& named = *encoding.add_inputs();
    named.set_name(input.spec.name());
    if (input.id_limit() > 0) named.set_id_limit(input.id_limit());
  }
  return AssignIdSlots(encoding);
}

}  // namespace lockstep

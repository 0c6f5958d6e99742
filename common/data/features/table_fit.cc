#include "common/data/features/table_fit.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/texts.h"
#include "common/job/job_rules.h"

namespace lockstep {

std::vector<ColumnFit> TargetFits(const v1::JobSpec& job) {
  v1::Feature number;
  number.mutable_number();
  return std::vector(IsClassifier(job) ? 0 : job.data().label_size(),
                     ColumnFit(number, job));
}

TableFit::TableFit(const v1::JobSpec& job, const v1::FitTask& task)
    : spec_(job.data()), targets_(TargetFits(job)) {
  for (const v1::Feature& feature : task.features()) {
    columns_.push_back(feature.column());
    fits_.emplace_back(feature, job);
  }
  for (const std::string& column : spec_.text().columns()) {
    text_columns_.push_back(columns_.size());
    columns_.push_back(column);
  }
  if (spec_.has_weight()) columns_.push_back(spec_.weight());
}

absl::Status TableFit::Add(Batch& values, const Batch& label_batch,
                           const Labels& labels, absl::Span<const Use> uses) {
  std::vector<double> numbers(labels.rows.size());
  for (size_t j = 0; j < targets_.size(); ++j) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = labels.numbers[i * targets_.size() + j];
      if (uses[labels.rows[i]] == kTraining) continue;
      targets_[j].AddSetAside(std::exchange(numbers[i], NAN), [&] {
        return label_batch.Place(labels.rows[i], j);
      });
    }
    targets_[j].AddNumbers(numbers, labels.units[j], [&](size_t i) {
      return label_batch.Place(labels.rows[i], j);
    });
  }
  std::vector<int> rows;
  std::vector<int> set_aside;
  for (int row = 0; row < std::ssize(uses); ++row) {
    if (uses[row] != kNone)
      (uses[row] == kTraining ? rows : set_aside).push_back(row);
  }
  const int training = rows.size();
  if (spec_.has_text()) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                          JoinTexts(values, text_columns_, rows));
    for (int i = 0; !spec_.text().has_encoder() && i < training; ++i)
      words_.Add(texts[i], spec_.text().length());
  }
  rows.insert(rows.end(), set_aside.begin(), set_aside.end());
  for (int i = 0; i < std::ssize(fits_); ++i)
    ABSL_RETURN_IF_ERROR(fits_[i].Add(values, i, rows, training));
  return spec_.has_weight()
             ? ReadWeights(values, columns_.size() - 1, labels.rows).status()
             : absl::OkStatus();
}

void TableFit::Report(v1::ScanResult& result) const {
  for (const ColumnFit& fit : fits_) *result.add_sums() = fit.Sums();
  for (const ColumnFit& target : targets_) *result.add_sums() = target.Sums();
  *result.mutable_words() = words_.Counts();
}

}  // namespace lockstep

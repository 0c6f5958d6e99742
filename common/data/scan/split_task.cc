#include "absl/status/status_macros.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"

namespace lockstep {

absl::Status RunSplitTask(TaskContext& context) {
  // With this many, the share is off by about 0.2% of the rows at most.
  constexpr uint64_t kSampledRows = 1 << 17;
  const v1::ScanTask& task = context.task();
  ValidationSplit split(context.config(), task.labelled_rows(), task.split());
  const Random random =
      Random(context.config().seed, Random::kValidationSplit).Fork(0);
  std::vector<std::string> columns;
  AddSplitColumn(task.split(), columns);
  int64_t labelled = task.labelled_before();
  const auto sample = [&](Batch& values, Batch& label_batch) -> absl::Status {
    label_batch.SetEncodingVersion(task.encoding_version());
    ABSL_ASSIGN_OR_RETURN(const Labels labels, context.LabelsOf(label_batch));
    ABSL_RETURN_IF_ERROR(split.Read(values, columns));
    for (const int row : labels.rows) {
      if (random.Below(labelled++, task.labelled_rows()) >= kSampledRows)
        continue;
      context.result().add_key_wholes(split.keys()[row].first);
      context.result().add_key_fractions(split.keys()[row].second);
    }
    return absl::OkStatus();
  };
  for (int piece = 0; piece < context.pieces(); ++piece)
    ABSL_RETURN_IF_ERROR(context.Read(piece, columns, sample));
  return absl::OkStatus();
}

}  // namespace lockstep

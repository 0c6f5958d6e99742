#include "common/data/data_set.h"

#include <cmath>

#include "absl/status/status_macros.h"
#include "common/data/table_file.h"
#include "common/text/messages.h"

namespace lockstep {

absl::Status CheckDataSize(int64_t rows, int64_t width) {
  if (rows * width <= kMaxDataValues) return absl::OkStatus();
  return BadInput(
      "data: %s rows of %s values each pass the limit of %s values (1 GiB); "
      "use fewer rows, or list wide text "
      "columns under data.ignore",
      Grouped(rows), Grouped(width), Grouped(kMaxDataValues));
}

absl::Status DataSet::Scan(absl::Span<const std::string> columns,
                           BatchVisitor visit) const {
  for (const std::string& path : files) {
    ABSL_ASSIGN_OR_RETURN(const auto file, TableFile::Open(path, csv));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> found, file->Find(columns));
    ABSL_RETURN_IF_ERROR(file->Scan(found, [&](Batch& batch) {
      return interrupted && interrupted() ? absl::CancelledError()
                                          : visit(batch);
    }));
  }
  return absl::OkStatus();
}

ValidationSplit::ValidationSplit(const v1::JobSpec& job, int64_t rows)
    : random_(job.seed(), Random::kValidationSplit),
      rows_(rows),
      validation_rows_(std::llround(job.data().validation_split() * rows)) {}

absl::Status DataChangedError() {
  return BadInput(
      "data: a file changed while it was being read; run the job again once it "
      "is complete");
}

}  // namespace lockstep

#include "client/scoring/input_files.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <numeric>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "client/scoring/notes.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/data/paths/locations.h"
#include "common/data/series/series_direction.h"
#include "common/data/storage/file_list.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

// Whether a local file's size or time differs from when it was listed. The CSV
// reader also checks a file's digest, wherever it is stored.
bool HasChanged(const v1::DataFile& listed) {
  if (IsS3(listed.path())) return false;
  std::error_code gone;
  const auto modified = std::chrono::file_clock::to_sys(
      std::filesystem::last_write_time(listed.path(), gone));
  return gone ||
         modified.time_since_epoch().count() != listed.modified_unix_nanos() ||
         std::cmp_not_equal(std::filesystem::file_size(listed.path(), gone),
                            listed.bytes());
}

}  // namespace

absl::StatusOr<std::unique_ptr<InputFiles>> InputFiles::Open(
    const v1::ModelInfo& info, std::vector<std::string> patterns,
    std::vector<std::string> overrides) {
  std::vector<std::string> named = NamedColumns(DataConfigOf(info.job()));
  for (std::string& column : FeatureColumns(info.encoding()))
    named.push_back(std::move(column));
  auto inputs = absl::WrapUnique(
      new InputFiles(info, std::move(patterns), std::move(overrides)));
  ABSL_ASSIGN_OR_RETURN(
      inputs->files_,
      ListDataFiles(inputs->storage_, inputs->patterns_, named));
  if (const v1::DataSpec& spec = info.job().data(); spec.has_window()) {
    ABSL_RETURN_IF_ERROR(inputs->ForEachFile([&](TableFile& file) {
      return CheckOldestFirst(file, spec, NeverInterrupted);
    }));
  }
  return inputs;
}

absl::StatusOr<std::unique_ptr<TableFile>> InputFiles::FirstFile() const {
  for (const v1::DataFile& listed : files_) {
    ABSL_ASSIGN_OR_RETURN(auto file,
                          OpenModelInput(storage_, info(), listed, overrides_));
    if (!file->columns().empty()) return file;
  }
  return nullptr;
}

absl::Status InputFiles::ForEachFile(
    absl::FunctionRef<absl::Status(TableFile&)> visit) const {
  const auto read = [&](const v1::DataFile& listed) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const auto file,
                          OpenModelInput(storage_, info(), listed, overrides_));
    if (!file->columns().empty()) ABSL_RETURN_IF_ERROR(visit(*file));
    if (const auto row = file->TotalRow();
        row && noted_totals_.insert(file->path()).second) {
      PrintNotes({absl::StrFormat(
          "%s, row %d: is a row of totals, so it is not predicted or scored; "
          "use --set data.csv.total_row=false if it is data",
          file->path(), *row)});
    }
    return absl::OkStatus();
  };
  for (const v1::DataFile& listed : files_) {
    const absl::Status status = read(listed);
    // A change would explain any other error, so it is reported first.
    if (HasChanged(listed)) return ChangedWhileReadError(listed.path());
    ABSL_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status InputFiles::CheckUnchanged() const {
  const auto changed = std::ranges::find_if(files_, HasChanged);
  return changed == files_.end() ? absl::OkStatus()
                                 : ChangedWhileReadError(changed->path());
}

std::vector<int> IndexRange(int first, size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

absl::StatusOr<std::vector<int>> FindKept(
    const TableFile& file, const std::vector<std::string>& kept) {
  if (file.columns() == kept) return IndexRange(0, kept.size());
  return file.Find(kept);
}

}  // namespace lockstep::client

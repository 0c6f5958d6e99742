#include "client/scoring/input_files.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/data/json/json_fields.h"
#include "common/data/paths/locations.h"
#include "common/data/series/series_direction.h"
#include "common/data/spec/image_options.h"
#include "common/data/storage/file_formats.h"
#include "common/data/storage/file_list.h"
#include "common/interop/delta/delta_tables.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

// Whether a local file's size or time differs from when it was listed. The CSV
// reader also checks a file's digest, wherever it is stored.
bool HasChanged(const v1::DataFile& listed) {
  if (HasScheme(listed.path()) || !listed.has_modified_unix_nanos())
    return false;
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
  auto inputs = absl::WrapUnique(new InputFiles(
      info, std::move(patterns), std::move(overrides),
      [](const std::string& note) { std::cerr << "note: " << note << '\n'; }));
  ABSL_ASSIGN_OR_RETURN(inputs->snapshots_, PinTables(inputs->patterns_));
  std::vector<std::string> others;
  ABSL_ASSIGN_OR_RETURN(
      inputs->files_,
      ListDataFiles(inputs->storage_, inputs->patterns_, inputs->snapshots_,
                    named, &others, HasImages(info.encoding())));
  // Beside images, a file of no known format may well be an image of another.
  const bool has_images =
      std::ranges::any_of(inputs->files_, &v1::DataFile::has_images);
  std::erase_if(others, [&](const std::string& path) {
    return !has_images && FormatOfName(path) == NamedFormat::kNone;
  });
  if (!others.empty()) inputs->Note({PassedOverNote(others)});
  ABSL_RETURN_IF_ERROR(inputs->SurveyJson());
  ABSL_RETURN_IF_ERROR(inputs->CheckSeriesDirection());
  return inputs;
}

absl::StatusOr<std::unique_ptr<InputFiles>> InputFiles::InMemory(
    const v1::ModelInfo& info, const MemoryTable& table, NoteSink notes) {
  auto inputs =
      absl::WrapUnique(new InputFiles(info, {"data"}, {}, std::move(notes)));
  inputs->memory_ = &table;
  inputs->files_.emplace_back();
  ABSL_RETURN_IF_ERROR(inputs->CheckSeriesDirection());
  return inputs;
}

absl::StatusOr<std::unique_ptr<TableFile>> InputFiles::OpenFile(
    const v1::DataFile& listed) const {
  if (memory_) return OpenModelInput(*memory_, info_);
  return OpenModelInput(storage_, info_, listed, snapshots_, overrides_);
}

// Finds the keys of the files of JSON once, and for all of them together.
absl::Status InputFiles::SurveyJson() {
  std::vector<v1::DataFile*> surveyed;
  for (v1::DataFile& listed : files_) {
    const NamedFormat format = FormatOfName(listed.path());
    if (listed.has_images() ||
        (format != NamedFormat::kJsonLines && format != NamedFormat::kJson))
      continue;
    ABSL_ASSIGN_OR_RETURN(const auto file,
                          TableFile::Open(storage_, listed, {}));
    listed = file->file();
    surveyed.push_back(&listed);
  }
  return ShareJsonFields(surveyed);
}

absl::Status InputFiles::CheckSeriesDirection() const {
  const v1::DataSpec& spec = info_.job().data();
  if (!spec.has_window()) return absl::OkStatus();
  return ForEachFile([&](TableFile& file) {
    return CheckOldestFirst(file, spec, NeverInterrupted);
  });
}

absl::StatusOr<std::unique_ptr<TableFile>> InputFiles::FirstFile() const {
  for (const v1::DataFile& listed : files_) {
    ABSL_ASSIGN_OR_RETURN(auto file, OpenFile(listed));
    if (!file->columns().empty()) return file;
  }
  return nullptr;
}

absl::Status InputFiles::ForEachFile(
    absl::FunctionRef<absl::Status(TableFile&)> visit) const {
  const auto read = [&](const v1::DataFile& listed) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const auto file, OpenFile(listed));
    if (!file->columns().empty()) ABSL_RETURN_IF_ERROR(visit(*file));
    if (const auto row = file->TotalRow();
        row && noted_totals_.insert(file->path()).second) {
      Note({absl::StrFormat(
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

std::vector<std::string> TopNames(const TableFile& file) {
  std::vector<std::string> names;
  for (const int column : file.TopColumns())
    names.push_back(file.columns()[column]);
  return names;
}

absl::StatusOr<std::vector<int>> FindKept(
    const TableFile& file, const std::vector<std::string>& kept) {
  if (TopNames(file) == kept) return file.TopColumns();
  return file.Find(kept);
}

}  // namespace lockstep::client

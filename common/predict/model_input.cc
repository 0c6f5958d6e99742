#include "common/predict/model_input.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/data/json/json_fields.h"
#include "common/data/spec/image_options.h"
#include "common/job/job_rules.h"
#include "common/job/yaml_mapper.h"

namespace lockstep {

absl::StatusOr<v1::CsvOptions> CsvWithOverrides(
    const v1::CsvOptions& csv, absl::Span<const std::string> overrides) {
  v1::JobSpec job;
  *job.mutable_data()->mutable_csv() = csv;
  // That the training files end in totals says nothing of other files.
  if (csv.total_row()) job.mutable_data()->mutable_csv()->clear_total_row();
  for (const std::string& assignment : overrides) {
    if (!assignment.starts_with("data.csv.") &&
        !assignment.starts_with("data.csv=")) {
      return BadInput(
          "--set %s: a trained model takes only the keys under data.csv",
          Quoted(assignment));
    }
    ABSL_RETURN_IF_ERROR(YamlMapper().Set(assignment, job));
  }
  ABSL_RETURN_IF_ERROR(CheckCsvOptions(job.data().csv()));
  return job.data().csv();
}

absl::StatusOr<std::vector<std::string>> TakeImageOverrides(
    absl::Span<const std::string> overrides, v1::Encoding& encoding) {
  std::vector<std::string> others;
  for (const std::string& assignment : overrides) {
    if (!assignment.starts_with("data.image.on_error=") ||
        !HasImages(encoding)) {
      others.push_back(assignment);
      continue;
    }
    v1::JobSpec job;
    ABSL_RETURN_IF_ERROR(YamlMapper().Set(assignment, job));
    for (v1::Feature& feature : *encoding.mutable_features()) {
      if (feature.has_image()) {
        feature.mutable_image()->set_skips_broken(
            SkipsBroken(job.data().image()));
      }
    }
  }
  return others;
}

namespace {

using OpenedFile = absl::StatusOr<std::unique_ptr<TableFile>>;
using Opener = absl::FunctionRef<OpenedFile(const v1::CsvOptions&)>;

int FeaturesFound(const v1::Encoding& encoding, const TableFile& file) {
  const int stored = std::ssize(file.columns()) - file.partition_columns();
  return std::ranges::count_if(
      FeatureColumns(encoding), [&](const std::string& name) {
        const int column = file.names().Find(name);
        return column != ColumnNames::kAbsent && column < stored;
      });
}

// `json` has the file's keys, if its rows may differ in those.
absl::Status MatchTrainedNames(const v1::Encoding& encoding,
                               const v1::JsonField* json, TableFile& file) {
  const std::vector trained(encoding.columns().begin(),
                            encoding.columns().end());
  file.Reserve(trained);
  return json ? CheckOneSpelling(file.path(), *json, FeatureColumns(encoding),
                                 trained)
              : absl::OkStatus();
}

// Gives the names in the header the same new names as in training.
OpenedFile OpenByName(const v1::Encoding& encoding, Opener open,
                      v1::CsvOptions csv) {
  ABSL_ASSIGN_OR_RETURN(auto file, open(csv));
  if (encoding.header().empty() || !csv.columns().empty()) return file;
  csv.mutable_columns()->Assign(
      file->columns().begin(),
      file->columns().end() - file->partition_columns());
  const std::vector<std::string> header(encoding.header().begin(),
                                        encoding.header().end());
  ColumnNames trained(header);
  trained.Reserve(file->columns());
  for (std::string& name : *csv.mutable_columns()) {
    int column = trained.Find(name);
    if (column == ColumnNames::kRepeated)
      column = std::ranges::find(header, name) - header.begin();
    if (column >= 0 && column < encoding.columns_size())
      name = encoding.columns(column);
  }
  csv.set_header(true);
  ABSL_ASSIGN_OR_RETURN(auto as_trained, open(csv));
  return FeaturesFound(encoding, *as_trained) >= FeaturesFound(encoding, *file)
             ? std::move(as_trained)
             : std::move(file);
}

OpenedFile OpenByPosition(const v1::Encoding& encoding, Opener open,
                          v1::CsvOptions csv) {
  if (!csv.columns().empty()) return open(csv);
  // Partitions are no part of the file.
  csv.mutable_columns()->Assign(
      encoding.columns().begin(),
      encoding.columns().end() -
          std::clamp(encoding.partition_columns(), 0, encoding.columns_size()));
  v1::CsvOptions without_label = csv;
  const std::vector<std::string> features = FeatureColumns(encoding);
  for (const std::string& label : LabelColumns(encoding)) {
    if (std::ranges::count(features, label) == 0)
      erase(*without_label.mutable_columns(), label);
  }
  if (OpenedFile unlabelled = open(without_label); unlabelled.ok())
    return unlabelled;
  return open(csv);
}

}  // namespace

OpenedFile OpenModelInput(const Storage& storage, const v1::ModelInfo& model,
                          const v1::DataFile& input, const Snapshots& snapshots,
                          absl::Span<const std::string> overrides) {
  const v1::Encoding& encoding = model.encoding();
  std::vector<std::string> lists;
  for (const v1::Label* const label : LabelsOf(encoding)) {
    if (HasLists(*label)) lists.push_back(label->column());
  }
  const auto open = [&](const v1::CsvOptions& csv) -> OpenedFile {
    ABSL_ASSIGN_OR_RETURN(
        auto file, TableFile::Open(storage, input, csv,
                                   FeatureColumns(encoding), snapshots, lists));
    const v1::DataFile& opened = file->file();
    ABSL_RETURN_IF_ERROR(MatchTrainedNames(
        encoding, opened.has_json() ? &opened.json() : nullptr, *file));
    return file;
  };
  v1::CsvOptions trained = model.job().data().csv();
  // Before encoding version 2, a backslash in a text was never an escape.
  if (encoding.version() < 2 && !trained.has_backslash_escapes())
    trained.set_backslash_escapes(false);
  v1::CsvOptions titled = trained;
  titled.clear_columns();
  v1::CsvOptions untitled = titled;
  untitled.clear_skip_rows();

  // A header shows itself by naming features. An empty cell in a row of data is
  // named _cN too, so a model with only such names needs them all.
  const int enough = trained.header() || !trained.columns().empty()
                         ? 1
                         : std::max<int>(FeatureColumns(encoding).size(), 2);
  for (v1::CsvOptions csv : {untitled, titled}) {
    csv.clear_header();
    ABSL_ASSIGN_OR_RETURN(csv, CsvWithOverrides(csv, overrides));
    if (!csv.header()) break;
    if (OpenedFile file = OpenByName(encoding, open, csv);
        file.ok() && FeaturesFound(encoding, **file) >= enough)
      return file;
  }
  ABSL_ASSIGN_OR_RETURN(untitled, CsvWithOverrides(untitled, overrides));
  if (untitled.header()) return OpenByName(encoding, open, untitled);
  if (OpenedFile file = OpenByPosition(encoding, open, untitled); file.ok())
    return file;
  ABSL_ASSIGN_OR_RETURN(titled, CsvWithOverrides(titled, overrides));
  return OpenByPosition(encoding, open, titled);
}

OpenedFile OpenModelInput(const MemoryTable& table,
                          const v1::ModelInfo& model) {
  std::unique_ptr<TableFile> file = table.Open(model.job().data().csv());
  const bool may_differ = table.json && table.batches[0]->num_rows() > 1;
  ABSL_RETURN_IF_ERROR(MatchTrainedNames(
      model.encoding(), may_differ ? &*table.json : nullptr, *file));
  return file;
}

}  // namespace lockstep

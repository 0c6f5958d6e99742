#include "common/model/model_input.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/job/job_rules.h"
#include "common/job/yaml_mapper.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

absl::StatusOr<v1::CsvOptions> Overridden(
    const v1::CsvOptions& csv, absl::Span<const std::string> overrides) {
  v1::JobSpec job;
  *job.mutable_data()->mutable_csv() = csv;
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

using OpenedFile = absl::StatusOr<std::unique_ptr<TableFile>>;

int FeaturesFound(const v1::Encoding& encoding, const TableFile& file) {
  const std::set<std::string_view> present(file.columns().begin(),
                                           file.columns().end());
  return std::ranges::count_if(encoding.features(),
                               [&](const v1::Feature& feature) {
                                 return present.contains(feature.column());
                               });
}

// Gives the names in the header the same new names as in training.
OpenedFile OpenByName(const v1::Encoding& encoding, const std::string& path,
                      v1::CsvOptions csv) {
  ABSL_ASSIGN_OR_RETURN(auto file, TableFile::Open(path, csv));
  if (encoding.header().empty() || !csv.columns().empty()) return file;
  std::map<std::string_view, std::string_view> renamed;
  for (int i = 0; i < std::min(encoding.header_size(), encoding.columns_size());
       ++i)
    renamed.emplace(encoding.header(i), encoding.columns(i));
  for (const std::string& name : file->columns())
    csv.add_columns(renamed.contains(name) ? renamed[name] : name);
  csv.set_header(true);
  ABSL_ASSIGN_OR_RETURN(auto as_trained, TableFile::Open(path, csv));
  return FeaturesFound(encoding, *as_trained) >= FeaturesFound(encoding, *file)
             ? std::move(as_trained)
             : std::move(file);
}

OpenedFile OpenByPlace(const v1::Encoding& encoding, const std::string& path,
                       v1::CsvOptions csv) {
  if (!csv.columns().empty()) return TableFile::Open(path, csv);
  for (const std::string& column : encoding.columns()) {
    if (column != encoding.label().column()) csv.add_columns(column);
  }
  if (OpenedFile unlabelled = TableFile::Open(path, csv); unlabelled.ok())
    return unlabelled;
  *csv.mutable_columns() = encoding.columns();
  return TableFile::Open(path, csv);
}

}  // namespace

OpenedFile OpenModelInput(const v1::ModelInfo& model, const std::string& path,
                          absl::Span<const std::string> overrides) {
  const v1::Encoding& encoding = model.encoding();
  const v1::CsvOptions& trained = model.job().data().csv();
  v1::CsvOptions titled = trained;
  titled.clear_columns();
  v1::CsvOptions untitled = titled;
  untitled.clear_skip_rows();

  // A header shows itself by naming features. An empty cell in a row of data is
  // named _cN too, so a model with only such names needs them all.
  const int enough = trained.header() || !trained.columns().empty()
                         ? 1
                         : std::max(encoding.features_size(), 2);
  for (v1::CsvOptions csv : {untitled, titled}) {
    csv.clear_header();
    ABSL_ASSIGN_OR_RETURN(csv, Overridden(csv, overrides));
    if (!csv.header()) break;
    if (OpenedFile file = OpenByName(encoding, path, csv);
        file.ok() && FeaturesFound(encoding, **file) >= enough)
      return file;
  }
  ABSL_ASSIGN_OR_RETURN(untitled, Overridden(untitled, overrides));
  if (untitled.header()) return OpenByName(encoding, path, untitled);
  if (OpenedFile file = OpenByPlace(encoding, path, untitled); file.ok())
    return file;
  ABSL_ASSIGN_OR_RETURN(titled, Overridden(titled, overrides));
  return OpenByPlace(encoding, path, titled);
}

}  // namespace lockstep

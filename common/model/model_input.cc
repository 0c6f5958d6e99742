#include "common/model/model_input.h"

#include <algorithm>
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

}  // namespace

absl::StatusOr<std::unique_ptr<TableFile>> OpenModelInput(
    const v1::ModelInfo& model, const std::string& path,
    absl::Span<const std::string> overrides) {
  const v1::Encoding& encoding = model.encoding();
  std::vector<std::string> features;
  for (const v1::Feature& feature : encoding.features())
    features.push_back(feature.column());

  v1::CsvOptions trained = model.job().data().csv();
  v1::CsvOptions plain = trained;
  plain.clear_header();
  plain.clear_columns();
  plain.clear_skip_rows();
  ABSL_ASSIGN_OR_RETURN(plain, Overridden(plain, overrides));
  // An empty cell in a row of data is named _cN too, so that proves no header.
  const bool named =
      trained.header() || !trained.columns().empty() || features.size() > 1;
  if (auto file = TableFile::Open(path, plain);
      file.ok() && plain.header() && named && (*file)->Find(features).ok())
    return file;

  // With no header to confirm it, skipping would drop rows without a word.
  if (!trained.header()) trained.clear_skip_rows();
  ABSL_ASSIGN_OR_RETURN(v1::CsvOptions csv, Overridden(trained, overrides));
  if (!csv.header() && std::ranges::equal(csv.columns(), trained.columns())) {
    v1::CsvOptions unlabelled = csv;
    unlabelled.clear_columns();
    for (const std::string& column : encoding.columns()) {
      if (column != encoding.label().column()) unlabelled.add_columns(column);
    }
    if (auto file = TableFile::Open(path, unlabelled); file.ok()) return file;
    *csv.mutable_columns() = encoding.columns();
  }
  return TableFile::Open(path, csv);
}

}  // namespace lockstep

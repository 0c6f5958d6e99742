#include "client/scoring/label_columns.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/batch/blank_columns.h"
#include "common/data/features/encoding_columns.h"
#include "common/model/model_outputs.h"

namespace lockstep::client {

std::vector<int> AddLabelColumns(const InputFiles& inputs,
                                 const TableFile& file,
                                 std::vector<std::string>& names) {
  const std::vector<ModelOutput> outputs =
      ModelOutputs(inputs.info().job(), inputs.info().encoding());
  const auto is_absent = [&](const ModelOutput& output) {
    return HasColumn(output.label()) &&
           std::ranges::all_of(output.Columns(), [&](const std::string& label) {
             return file.names().Find(label) == ColumnNames::kAbsent;
           });
  };
  const bool has_some = !std::ranges::all_of(outputs, is_absent);
  std::vector<int> places;
  for (const ModelOutput& output : outputs) {
    const std::vector<std::string> labels = output.Columns();
    if (has_some && is_absent(output)) {
      inputs.Note({absl::StrFormat(
          "%s has no column %s, so the output %s is not evaluated on it",
          file.path(), QuotedList(labels), Quoted(output.job.spec.name()))});
      places.insert(places.end(), labels.size(), kBlankColumn);
      continue;
    }
    for (const std::string& label : labels) {
      places.push_back(names.size());
      names.push_back(label);
    }
  }
  return places;
}

bool ReadsOwnPast(const v1::Encoding& encoding, const Target& output) {
  const std::vector<std::string> features = FeatureColumns(encoding);
  return std::ranges::all_of(output.labels, [&](const v1::Label* label) {
    return label->has_number() &&
           std::ranges::count(features, label->column()) > 0;
  });
}

std::vector<int> AddOwnPastColumns(const v1::Encoding& encoding,
                                   std::vector<std::string>& names) {
  std::vector<int> places;
  for (const Target& output : TargetsOf(encoding)) {
    if (output.labels[0]->has_reconstructs()) continue;
    const bool wanted = ReadsOwnPast(encoding, output);
    for (const v1::Label* const label : output.labels) {
      places.push_back(wanted ? static_cast<int>(names.size()) : kBlankColumn);
      if (wanted) names.push_back(label->column());
    }
  }
  return places;
}

}  // namespace lockstep::client

#include "common/data/spec/data_config.h"

#include <algorithm>

namespace lockstep {

std::vector<std::string> DataConfig::LabelColumns() const {
  std::vector<std::string> columns;
  for (const OutputConfig& output : outputs)
    columns.insert(columns.end(), output.labels.begin(), output.labels.end());
  return columns;
}

std::vector<std::string> DataConfig::WeightColumns() const {
  std::vector<std::string> columns(outputs.size());
  std::ranges::transform(outputs, columns.begin(), &OutputConfig::weight);
  if (std::ranges::all_of(columns, &std::string::empty)) columns.clear();
  return columns;
}

std::vector<std::string> NamedColumns(const DataConfig& config) {
  const v1::DataSpec& data = config.spec;
  std::vector<std::string> names = config.LabelColumns();
  const auto add = [&](const auto& list) {
    names.insert(names.end(), list.begin(), list.end());
  };
  for (const InputConfig& input : config.inputs) {
    add(input.spec.features());
    add(input.spec.categorical());
    add(input.spec.numeric());
    add(input.spec.spreadsheet_dates());
    add(input.spec.text().columns());
    add(input.spec.text().pair());
    add(input.spec.ids().columns());
    if (input.spec.has_image()) names.push_back(input.spec.image().column());
  }
  add(data.window().group_by());
  add(data.window().order_by());
  for (const OutputConfig& output : config.outputs) {
    if (!output.weight.empty()) names.push_back(output.weight);
  }
  if (data.has_validation_by()) names.push_back(data.validation_by());
  if (data.has_validation_last()) names.push_back(data.validation_last());
  if (data.labels_from().has_key()) names.push_back(data.labels_from().key());
  return names;
}

}  // namespace lockstep

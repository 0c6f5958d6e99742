#include "common/data/features/encoding_columns.h"

#include <utility>

#include "common/data/columns/kind_table.h"

namespace lockstep {

std::vector<std::string> FeatureColumns(const v1::Encoding& encoding) {
  std::vector<std::string> columns;
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    for (std::string& source : column.kind.Sources(column))
      columns.push_back(std::move(source));
  }
  return columns;
}

std::vector<const v1::Label*> LabelsOf(const v1::Encoding& encoding) {
  std::vector labels = {&encoding.label()};
  labels.insert(labels.end(), encoding.more_labels().pointer_begin(),
                encoding.more_labels().pointer_end());
  return labels;
}

std::vector<v1::Label*> MutableLabelsOf(v1::Encoding& encoding) {
  std::vector labels = {encoding.mutable_label()};
  labels.insert(labels.end(), encoding.mutable_more_labels()->pointer_begin(),
                encoding.mutable_more_labels()->pointer_end());
  return labels;
}

std::vector<std::string> LabelColumns(const v1::Encoding& encoding) {
  std::vector<std::string> columns;
  for (const v1::Label* const label : LabelsOf(encoding)) {
    if (HasColumn(*label)) columns.push_back(label->column());
  }
  return columns;
}

std::vector<std::string> KeyColumns(const v1::WindowEncoding& window) {
  std::vector<std::string> columns(window.group_by().begin(),
                                   window.group_by().end());
  for (const v1::Feature& key : window.order_by())
    columns.push_back(key.column());
  return columns;
}

std::vector<std::string> ValueColumns(const v1::Encoding& encoding,
                                      absl::Span<const std::string> weights) {
  std::vector<std::string> columns = FeatureColumns(encoding);
  for (const std::string& weight : weights) {
    if (!weight.empty()) columns.push_back(weight);
  }
  for (std::string& key : KeyColumns(encoding.window()))
    columns.push_back(std::move(key));
  return columns;
}

}  // namespace lockstep

#include "common/data/spec/input_specs.h"

#include <set>
#include <string_view>

namespace lockstep {

std::vector<v1::InputSpec> InputsOf(const v1::DataSpec& data) {
  if (!data.inputs().empty())
    return {data.inputs().begin(), data.inputs().end()};
  v1::InputSpec only;
  only.set_name(kOnlyInput);
  *only.mutable_features() = data.features();
  *only.mutable_categorical() = data.categorical();
  *only.mutable_numeric() = data.numeric();
  *only.mutable_spreadsheet_dates() = data.spreadsheet_dates();
  *only.mutable_shape() = data.shape();
  if (data.has_divide_by()) only.set_divide_by(data.divide_by());
  if (data.has_standardize()) only.set_standardize(data.standardize());
  if (data.has_text()) *only.mutable_text() = data.text();
  if (data.has_ids()) *only.mutable_ids() = data.ids();
  if (data.has_image()) *only.mutable_image() = data.image();
  return {only};
}

std::string InputKey(const v1::DataSpec& data, int input) {
  return data.inputs().empty() ? "data"
                               : "data.inputs." + data.inputs(input).name();
}

std::vector<std::string> NamedFeatures(const v1::InputSpec& input) {
  std::vector<std::string> columns;
  std::set<std::string_view> seen;
  for (const auto* list : {&input.features(), &input.categorical(),
                           &input.numeric(), &input.spreadsheet_dates()}) {
    for (const std::string& column : *list) {
      if (seen.insert(column).second) columns.push_back(column);
    }
  }
  return columns;
}

}  // namespace lockstep

#include "common/data/features/column_choice.h"

#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {

absl::StatusOr<std::vector<std::string>> ChooseFeatures(
    const TableFile& file, const v1::DataSpec& spec) {
  using Names = std::vector<std::string>;
  const auto find = [&](std::string_view key, const Names& names) {
    const absl::Status found = file.Find(names).status();
    return found.ok() ? found : BadInput("data.%s: %s", key, found.message());
  };
  std::set<std::string> left_out(spec.ignore().begin(), spec.ignore().end());
  const auto set_apart = [&](std::string_view key, const std::string& name) {
    left_out.insert(name);
    return find(key, {name});
  };
  const auto set_all_apart = [&](std::string_view key, const auto& names) {
    left_out.insert(names.begin(), names.end());
    return find(key, {names.begin(), names.end()});
  };
  ABSL_RETURN_IF_ERROR(set_all_apart("text.columns", spec.text().columns()));
  ABSL_RETURN_IF_ERROR(
      set_all_apart("window.group_by", spec.window().group_by()));
  ABSL_RETURN_IF_ERROR(
      set_all_apart("window.order_by", spec.window().order_by()));
  if (spec.has_window()) {
    // The label's past is a feature.
    ABSL_RETURN_IF_ERROR(
        find("label", {spec.label().begin(), spec.label().end()}));
  } else if (!spec.has_labels_from()) {
    ABSL_RETURN_IF_ERROR(set_all_apart("label", spec.label()));
  } else if (file.HasHeader()) {
    // A column with the label's name is a copy that would give it away. Without
    // a header the names are made up, and _c0 in two files is no copy.
    left_out.insert(spec.label().begin(), spec.label().end());
  }
  if (spec.has_weight())
    ABSL_RETURN_IF_ERROR(set_apart("weight", spec.weight()));
  if (spec.labels_from().has_key()) {
    ABSL_RETURN_IF_ERROR(
        set_apart("labels_from.key", spec.labels_from().key()));
  }
  Names features(spec.features().begin(), spec.features().end());
  ABSL_RETURN_IF_ERROR(find("features", features));
  ABSL_RETURN_IF_ERROR(find(
      "categorical", {spec.categorical().begin(), spec.categorical().end()}));
  ABSL_RETURN_IF_ERROR(
      find("numeric", {spec.numeric().begin(), spec.numeric().end()}));
  ABSL_RETURN_IF_ERROR(
      find("spreadsheet_dates",
           {spec.spreadsheet_dates().begin(), spec.spreadsheet_dates().end()}));
  // A repeated column may be ignored, which Find would refuse.
  const std::set<std::string> present(file.columns().begin(),
                                      file.columns().end());
  for (const std::string& name : spec.ignore()) {
    if (!present.contains(name)) return find("ignore", {name});
  }
  if (!features.empty()) return features;
  features = file.columns();
  std::erase_if(features, [&](const std::string& name) {
    return left_out.contains(name) || file.IsRowIndex(name);
  });
  return features;
}

}  // namespace lockstep

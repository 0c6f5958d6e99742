#include "common/data/features/column_choice.h"

#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"

namespace lockstep {
namespace {

template <typename List>
absl::Status FindListed(const TableFile& file, const std::string& key,
                        const List& names) {
  const absl::Status found =
      file.Find(std::vector<std::string>(names.begin(), names.end())).status();
  return found.ok() ? found : BadInput("%s: %s", key, found.message());
}

// The columns with another use than that of a feature.
absl::StatusOr<std::set<std::string>> ColumnsSetApart(
    const TableFile& file, const DataConfig& config) {
  const v1::DataSpec& spec = config.spec;
  std::set<std::string> apart(spec.ignore().begin(), spec.ignore().end());
  const auto set_apart = [&](const std::string& key, const auto& names) {
    apart.insert(names.begin(), names.end());
    return FindListed(file, key, names);
  };
  for (const InputConfig& input : config.inputs) {
    ABSL_RETURN_IF_ERROR(
        set_apart(input.key + ".text.columns", input.spec.text().columns()));
    ABSL_RETURN_IF_ERROR(
        set_apart(input.key + ".text.pair", input.spec.text().pair()));
  }
  ABSL_RETURN_IF_ERROR(
      set_apart("data.window.group_by", spec.window().group_by()));
  ABSL_RETURN_IF_ERROR(
      set_apart("data.window.order_by", spec.window().order_by()));
  for (const OutputConfig& output : config.outputs) {
    if (spec.has_window()) {
      // The label's past is a feature.
      ABSL_RETURN_IF_ERROR(FindListed(file, output.label_key, output.labels));
    } else if (!spec.has_labels_from()) {
      ABSL_RETURN_IF_ERROR(set_apart(output.label_key, output.labels));
    } else if (file.HasHeader()) {
      // A column with the label's name is a copy that would give it away.
      // Without a header the names are made up, and _c0 in two files is no
      // copy.
      apart.insert(output.labels.begin(), output.labels.end());
    }
    if (!output.weight.empty()) {
      ABSL_RETURN_IF_ERROR(
          set_apart(output.weight_key, std::vector{output.weight}));
    }
  }
  if (spec.labels_from().has_key()) {
    ABSL_RETURN_IF_ERROR(set_apart("data.labels_from.key",
                                   std::vector{spec.labels_from().key()}));
  }
  return apart;
}

}  // namespace

absl::StatusOr<std::vector<std::vector<std::string>>> ChooseFeatures(
    const TableFile& file, const DataConfig& config) {
  const v1::DataSpec& spec = config.spec;
  ABSL_ASSIGN_OR_RETURN(const std::set<std::string> apart,
                        ColumnsSetApart(file, config));
  std::vector<std::vector<std::string>> chosen;
  for (const InputConfig& input : config.inputs) {
    const v1::InputSpec& own = input.spec;
    if (own.has_image()) {
      chosen.push_back({own.image().column()});
      ABSL_RETURN_IF_ERROR(
          FindListed(file, input.key + ".image.column", chosen.back()));
      continue;
    }
    for (const auto& [key, list] :
         {std::pair(".features", &own.features()),
          {".categorical", &own.categorical()},
          {".numeric", &own.numeric()},
          {".spreadsheet_dates", &own.spreadsheet_dates()},
          {".ids", &own.ids().columns()}})
      ABSL_RETURN_IF_ERROR(FindListed(file, input.key + key, *list));
    const auto& named = own.has_ids() ? own.ids().columns() : own.features();
    chosen.push_back(spec.inputs().empty() || own.has_ids()
                         ? std::vector<std::string>(named.begin(), named.end())
                         : NamedFeatures(own));
  }
  // A repeated column may be ignored, which Find would refuse.
  const std::set<std::string> present(file.columns().begin(),
                                      file.columns().end());
  for (const std::string& name : spec.ignore()) {
    if (!present.contains(name))
      return FindListed(file, "data.ignore", std::vector{name});
  }
  if (!TakesOtherColumns(spec)) return chosen;
  chosen[0].clear();
  for (int column = 0; column < std::ssize(file.columns()); ++column) {
    const std::string& name = file.columns()[column];
    if (!apart.contains(name) && !file.IsRowIndex(name) &&
        !file.IsStruct(column) && !file.IsFieldOf(column, spec.ignore()))
      chosen[0].push_back(name);
  }
  return chosen;
}

}  // namespace lockstep

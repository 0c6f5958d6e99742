#include "common/data/columns/kind_table.h"

#include <algorithm>
#include <array>

#include "glog/logging.h"

namespace lockstep {

// Each is defined in the file of its name.
const ColumnKind& ArrayKind();
const ColumnKind& CategoryKind();
const ColumnKind& DateKind();
const ColumnKind& NumberKind();
const ColumnKind& TextKind();

namespace {

struct KindEntry {
  const ColumnKind& (*kind)();
  // The case of a v1::Feature that stores it. The text is no feature.
  std::optional<v1::Feature::KindCase> stored_as;
};

constexpr KindEntry kKindTable[] = {
    {ArrayKind, v1::Feature::kVector},
    {NumberKind, v1::Feature::kNumber},
    {DateKind, v1::Feature::kCalendar},
    {CategoryKind, v1::Feature::kCategories},
    {TextKind, std::nullopt},
};

void AppendFeatures(const v1::Encoding& encoding,
                    std::vector<ColumnEncoding>& columns) {
  for (int i = 0; i < encoding.features_size(); ++i) {
    const v1::Feature& feature = encoding.features(i);
    columns.push_back({KindOf(feature), encoding, feature, i});
  }
}

void AppendText(const v1::Encoding& encoding,
                std::vector<ColumnEncoding>& columns) {
  if (!encoding.has_text()) return;
  columns.push_back({TextKind(), encoding, v1::Feature::default_instance(),
                     encoding.features_size()});
}

}  // namespace

absl::Span<const ColumnKind* const> AllKinds() {
  static const auto kinds = [] {
    std::array<const ColumnKind*, std::size(kKindTable)> all;
    for (size_t i = 0; i < all.size(); ++i) all[i] = &kKindTable[i].kind();
    return all;
  }();
  return kinds;
}

const ColumnKind& KindOf(const v1::Feature& feature) {
  // A feature that says nothing more is a number that is used as it is.
  if (feature.kind_case() == v1::Feature::KIND_NOT_SET) return NumberKind();
  for (const KindEntry& entry : kKindTable) {
    if (entry.stored_as == feature.kind_case()) return entry.kind();
  }
  LOG(FATAL) << "kKindTable lacks the Feature's case " << feature.kind_case();
}

std::vector<ColumnEncoding> ColumnEncodings(const v1::Encoding& encoding) {
  std::vector<ColumnEncoding> columns;
  AppendFeatures(encoding, columns);
  AppendText(encoding, columns);
  return columns;
}

std::vector<ColumnEncoding> ColumnEncodingsInRowOrder(
    const v1::Encoding& encoding) {
  std::vector<ColumnEncoding> columns;
  AppendText(encoding, columns);
  AppendFeatures(encoding, columns);
  return columns;
}

std::vector<std::unique_ptr<ColumnFit>> NewColumnFits(const DataConfig& config,
                                                      const v1::FitTask& task) {
  const KindLists lists(config.spec);
  std::vector<std::unique_ptr<ColumnFit>> fits;
  for (int i = 0; i < task.features_size(); ++i) {
    const v1::Feature& feature = task.features(i);
    const ColumnKind& kind = KindOf(feature);
    fits.push_back(
        kind.NewFit({config, feature, i, lists.Has(kind, feature.column())}));
  }
  if (config.spec.has_text()) {
    fits.push_back(TextKind().NewFit(
        {config, v1::Feature::default_instance(), task.features_size()}));
  }
  return fits;
}

bool HasSoundColumns(const v1::Encoding& encoding) {
  const std::vector<ColumnEncoding> columns = ColumnEncodings(encoding);
  return !columns.empty() &&
         std::ranges::all_of(columns, [](const ColumnEncoding& column) {
           return column.kind.IsSound(column);
         });
}

KindLists::KindLists(const v1::DataSpec& spec) {
  for (const ColumnKind* kind : AllKinds()) {
    const ColumnKind::ColumnList* const columns = kind->ListedColumns(spec);
    if (columns == nullptr) continue;
    for (const std::string_view column : *columns)
      listed_.insert({kind, column});
  }
}

}  // namespace lockstep

#include "common/data/columns/kind_table.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "common/data/spec/texts.h"
#include "glog/logging.h"

namespace lockstep {

// Each is defined in the file of its name.
const ColumnKind& ArrayKind();
const ColumnKind& CategoryKind();
const ColumnKind& DateKind();
const ColumnKind& IdsKind();
const ColumnKind& ImageKind();
const ColumnKind& NumberKind();
const ColumnKind& TextKind();
const ColumnKind& TokensKind();

namespace {

struct KindEntry {
  const ColumnKind& (*kind)();
  // The case of a v1::Feature that stores it. A text is no feature.
  std::optional<v1::Feature::KindCase> stored_as;
};

constexpr KindEntry kKindTable[] = {
    {ArrayKind, v1::Feature::kVector},
    {NumberKind, v1::Feature::kNumber},
    {DateKind, v1::Feature::kCalendar},
    {CategoryKind, v1::Feature::kCategories},
    {IdsKind, v1::Feature::kIds},
    {ImageKind, v1::Feature::kImage},
    {TextKind, std::nullopt},
    {TokensKind, std::nullopt},
};

// Joins the fits of the inputs that go into one embedding table. Each column
// of ids shares with the column at its own place in the first such input.
void JoinSharingFits(const DataConfig& config, std::vector<FitOptions>& fits) {
  std::vector<std::vector<int>> by_input(config.inputs.size());
  for (const FitOptions& fit : fits) {
    // A fit without a column is that of a text.
    if (fit.feature.has_ids() || !fit.feature.has_column())
      by_input[fit.input].push_back(fit.index);
  }
  for (int input = 0; input < std::ssize(by_input); ++input) {
    const int owner = config.inputs[input].vocabulary_owner;
    if (owner == input) continue;
    CHECK_EQ(by_input[input].size(), by_input[owner].size());
    for (size_t i = 0; i < by_input[input].size(); ++i) {
      fits[by_input[input][i]].owner = by_input[owner][i];
      fits[by_input[owner][i]].sharers.push_back(by_input[input][i]);
    }
  }
}

// Whether the columns are in the order of their inputs, each input has some,
// one with ids has only those, in bags of one size, and an image is alone.
bool HasSoundInputs(const v1::Encoding& encoding) {
  const ColumnEncoding* last = nullptr;
  const std::vector<ColumnEncoding> columns =
      ColumnEncodingsInRowOrder(encoding);
  for (const ColumnEncoding& column : columns) {
    if (last && column.input == last->input) {
      if (column.feature.has_image() || last->feature.has_image() ||
          column.feature.has_ids() != last->feature.has_ids() ||
          column.feature.ids().bag() != last->feature.ids().bag())
        return false;
    } else if (column.input != (last ? last->input + 1 : 0)) {
      return false;
    }
    last = &column;
  }
  return last && last->input + 1 == std::max(encoding.inputs_size(), 1) &&
         std::ranges::is_sorted(encoding.features(), {}, &v1::Feature::input);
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
  const std::vector<const v1::TextEncoding*> texts = TextsOf(encoding);
  std::vector<ColumnEncoding> columns;
  columns.reserve(encoding.features_size() + texts.size());
  int index = 0;
  for (const v1::Feature& feature : encoding.features()) {
    columns.push_back({KindOf(feature), encoding, feature,
                       v1::TextEncoding::default_instance(), index++,
                       feature.input()});
  }
  for (const v1::TextEncoding* const text : texts) {
    columns.push_back({text->has_pretrained() ? TokensKind() : TextKind(),
                       encoding, v1::Feature::default_instance(), *text,
                       index++, text->input()});
  }
  return columns;
}

std::vector<ColumnEncoding> ColumnEncodingsInRowOrder(
    const v1::Encoding& encoding) {
  const std::vector<ColumnEncoding> columns = ColumnEncodings(encoding);
  std::vector<int> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int index) {
    return std::pair(columns[index].input, index < encoding.features_size());
  });
  std::vector<ColumnEncoding> sorted;
  sorted.reserve(columns.size());
  for (const int index : order) sorted.push_back(columns[index]);
  return sorted;
}

std::vector<std::unique_ptr<ColumnFit>> NewColumnFits(const DataConfig& config,
                                                      const v1::FitTask& task) {
  std::vector<KindLists> lists;
  lists.reserve(config.inputs.size());
  for (const InputConfig& input : config.inputs) lists.emplace_back(input.spec);
  std::vector<FitOptions> options;
  int index = 0;
  for (const v1::Feature& feature : task.features()) {
    const int input = feature.input();
    options.push_back({config, input, feature, index++,
                       lists.at(input).Has(KindOf(feature), feature.column())});
  }
  for (int input = 0; input < std::ssize(config.inputs); ++input) {
    if (!config.inputs[input].spec.has_text()) continue;
    options.push_back(
        {config, input, v1::Feature::default_instance(), index++});
  }
  JoinSharingFits(config, options);
  std::vector<std::unique_ptr<ColumnFit>> fits;
  fits.reserve(options.size());
  for (const FitOptions& each : options) {
    const ColumnKind& kind =
        each.index < task.features_size()      ? KindOf(each.feature)
        : config.inputs[each.input].pretrained ? TokensKind()
                                               : TextKind();
    fits.push_back(kind.NewFit(each));
  }
  return fits;
}

bool HasSoundColumns(const v1::Encoding& encoding) {
  return HasSoundInputs(encoding) &&
         std::ranges::all_of(ColumnEncodings(encoding),
                             [](const ColumnEncoding& column) {
                               return column.kind.IsSound(column);
                             });
}

KindLists::KindLists(const v1::InputSpec& input) {
  for (const ColumnKind* kind : AllKinds()) {
    if (const auto only = kind->OnlyColumn(input))
      listed_.insert({kind, *only});
    const ColumnKind::ColumnList* const columns = kind->ListedColumns(input);
    if (columns == nullptr) continue;
    for (const std::string_view column : *columns)
      listed_.insert({kind, column});
  }
}

}  // namespace lockstep

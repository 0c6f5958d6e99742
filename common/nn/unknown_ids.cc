#include "common/nn/unknown_ids.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace lockstep {
namespace {

// A bucket is untrained if it has its first values, or is still a copy of the
// row for unknown ids.
std::vector<bool> UntrainedBuckets(const Parameter& table, const IdRows& column,
                                   const UntrainedRows& history,
                                   absl::Span<float> values) {
  std::vector<bool> untrained(column.count);
  if (!column.hashed || table.initializer.kind == Initializer::kOrthogonal)
    return untrained;
  const int64_t width = table.shape[1];
  const Random draws = InitialDraws(table, history.seed);
  // Each decay rounds, and may do so the same way every time.
  const double tolerance = std::min(history.decays * 0x1p-23, 0.05);
  std::vector<float> first(width);
  const auto has_first_values = [&](int64_t at, size_t count) {
    const absl::Span<float> expected = absl::MakeSpan(first).first(count);
    Initialize(table, draws, expected, at);
    return std::ranges::equal(
        values.subspan(at, count), expected, [&](double now, double then) {
          const double kept = then * history.kept;
          return std::abs(now - kept) <= tolerance * std::abs(kept);
        });
  };
  for (int64_t i = 1; i < column.count; ++i) {
    const int64_t at = (column.first + i) * width;
    untrained[i] = values.subspan(at, width) ==
                       values.subspan(column.first * width, width) ||
                   (has_first_values(at, 1) && has_first_values(at, width));
  }
  return untrained;
}

}  // namespace

void FillUnknownRows(const Parameter& table, const UntrainedRows& history,
                     bool saw_every_row, absl::Span<float> values) {
  for (const IdRows& column : table.id_rows) {
    const int64_t width = table.shape[1];
    float* const rows = values.data() + column.first * width;
    const std::vector<bool> untrained =
        UntrainedBuckets(table, column, history, values);
    const int64_t trained = std::ranges::count(untrained, false) - 1;
    if (column.unknown_uses < kFewestUnknownUses && trained > 0) {
      std::vector<double> sums(width);
      for (int64_t i = 1; i < column.count; ++i) {
        if (untrained[i]) continue;
        for (int64_t j = 0; j < width; ++j) sums[j] += rows[i * width + j];
      }
      for (int64_t j = 0; j < width; ++j)
        rows[j] = static_cast<float>(sums[j] / static_cast<double>(trained));
    }
    for (int64_t i = 1; saw_every_row && i < column.count; ++i) {
      if (untrained[i]) std::copy_n(rows, width, rows + i * width);
    }
  }
}

}  // namespace lockstep

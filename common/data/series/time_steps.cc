#include "common/data/series/time_steps.h"

#include <algorithm>
#include <bit>

#include "common/base/messages.h"

namespace lockstep {
namespace {

// Irregular times would give as many sizes of step as there are rows. So once
// there are this many sizes, a new one is rounded to its first bits.
constexpr size_t kExactSizes = 1 << 16;

}  // namespace

void TimeSteps::Add(const SortKey& from, const SortKey& to, int64_t number) {
  const uint64_t whole =
      static_cast<uint64_t>(to.first) - static_cast<uint64_t>(from.first);
  const double step = static_cast<double>(whole) + (to.second - from.second);
  ++steps_;
  furthest_ = std::max(furthest_, {step, number});
  if (counts_.size() < kExactSizes) {
    ++counts_[step];
    return;
  }
  constexpr uint64_t kFirstBits = ~uint64_t{0} << 42;
  ++counts_[std::bit_cast<double>(std::bit_cast<uint64_t>(step) & kFirstBits)];
}

std::vector<std::string> TimeSteps::Notes(const SeriesKeys& keys) const {
  double usual = 0;
  int64_t smaller = 0;
  int64_t holes = 0;
  for (const auto& [step, count] : counts_) {
    if (smaller <= (steps_ - 1) / 2) usual = step;
    smaller += count;
    // Months, and days on which the clocks change, differ by less than this.
    if (step > 1.5 * usual) holes += count;
  }
  std::vector<std::string> notes = keys.Notes();
  if (holes == 0) return notes;
  notes.push_back(absl::StrFormat(
      "%s skips ahead at %s%s, furthest at %s; a window counts rows, not time, "
      "so check whether rows are missing there",
      Quoted(keys.window().order_by(0).column()),
      counts_.size() > kExactSizes ? "about " : "", Counted(holes, "place"),
      keys.RowName(furthest_.second)));
  return notes;
}

}  // namespace lockstep

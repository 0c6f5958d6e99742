// Finds where rows seem to be missing from a time series. A window counts rows
// and not time, so such a hole silently segments it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/data/series/series_keys.h"

namespace lockstep {

// Counts the steps in time between neighbouring rows, by their size.
class TimeSteps {
 public:
  // Adds the step that leads to the row with that `number`.
  void Add(const SortKey& from, const SortKey& to, int64_t number);
  // The notes of `keys`, and then one on the steps that are well above the
  // median, if there are any.
  std::vector<std::string> Notes(const SeriesKeys& keys) const;

 private:
  std::map<double, int64_t> counts_;  // By size.
  int64_t steps_ = 0;
  // The largest step, and the row that it leads to.
  std::pair<double, int64_t> furthest_;
};

}  // namespace lockstep

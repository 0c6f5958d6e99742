// Ids with the number of rows that have each, in the compact form in which the
// first pass sends and spills them. A *run* has them in the order of their
// bytes, each once, so any number of runs can be merged with little memory.
//
// An entry is three varints and some bytes: how many bytes it shares with the
// id before it, how many follow, its rows, and those bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace lockstep {

class IdRunWriter {
 public:
  // The ids must come in order.
  void Add(std::string_view id, int64_t rows);
  // The caller may take these away at any time.
  std::string& bytes() { return bytes_; }

 private:
  std::string bytes_;
  std::string last_;
};

using IdVisitor =
    absl::FunctionRef<absl::Status(std::string_view id, int64_t rows)>;

// Visits the ids of all the runs in order, each once with the sum of its rows.
// It stops at the first error, or at a run that is damaged.
absl::Status MergeIdRuns(absl::Span<const std::string_view> runs,
                         IdVisitor visit);

}  // namespace lockstep

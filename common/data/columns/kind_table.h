// The table of all column kinds, and the way from an encoding to the kinds of
// its columns. column_kind.h says what a kind does.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "common/data/columns/column_kind.h"

namespace lockstep {

// Of the kinds that claim a column for the same reason, the first here gets it.
absl::Span<const ColumnKind* const> AllKinds();

const ColumnKind& KindOf(const v1::Feature& feature);

// The columns of an encoding, by their index: the features and then the texts.
// That is also the order in which they are read from a file.
std::vector<ColumnEncoding> ColumnEncodings(const v1::Encoding& encoding);
// The same in the order of a packed row: input by input, each with its text
// first.
std::vector<ColumnEncoding> ColumnEncodingsInRowOrder(
    const v1::Encoding& encoding);

// A fit for each of the task's features and for each text, in the order of
// ColumnEncodings(). The task and the config must outlive them.
std::vector<std::unique_ptr<ColumnFit>> NewColumnFits(const DataConfig& config,
                                                      const v1::FitTask& task);

// Whether each column of an encoding that came from a file is safe to use.
bool HasSoundColumns(const v1::Encoding& encoding);

// Finds out in constant time whether an input lists a column under a kind's
// key. Such a list may have thousands of names. The input must outlive it.
class KindLists {
 public:
  explicit KindLists(const v1::InputSpec& input);

  bool Has(const ColumnKind& kind, std::string_view column) const {
    return listed_.contains(std::pair(&kind, column));
  }

 private:
  absl::flat_hash_set<std::pair<const ColumnKind*, std::string_view>> listed_;
};

}  // namespace lockstep

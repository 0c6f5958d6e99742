#include "common/data/reader/column_names.h"

#include "unicode/bytestream.h"
#include "unicode/normalizer2.h"

namespace lockstep {
namespace {

std::string FoldCase(std::string_view name) {
  UErrorCode error = U_ZERO_ERROR;
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  icu::Normalizer2::getNFKCCasefoldInstance(error)->normalizeUTF8(
      0, name, sink, nullptr, error);
  return U_FAILURE(error) ? std::string(name) : folded;
}

}  // namespace

ColumnNames::ColumnNames(absl::Span<const std::string> columns) {
  exact_.reserve(columns.size());
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (const auto [entry, added] = exact_.emplace(columns[i], i); !added)
      entry->second = kRepeated;
  }
}

void ColumnNames::Reserve(absl::Span<const std::string> names) {
  for (const std::string& name : names) {
    if (const auto entry = exact_.find(name); entry != exact_.end())
      reserved_.insert(entry->second);
  }
}

int ColumnNames::Find(std::string_view name) const {
  if (const auto entry = exact_.find(name); entry != exact_.end())
    return entry->second;
  if (folded_.empty()) {
    for (const auto& [column, index] : exact_) {
      const auto [entry, added] = folded_.emplace(FoldCase(column), index);
      if (!added || index == kRepeated) entry->second = kAbsent;
    }
  }
  const auto entry = folded_.find(FoldCase(name));
  return entry == folded_.end() || reserved_.contains(entry->second)
             ? kAbsent
             : entry->second;
}

}  // namespace lockstep

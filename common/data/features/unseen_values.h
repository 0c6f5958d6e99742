// Counts the rows whose value an encoding does not know, such as a category
// that training never saw, for the notes that tell the user of them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/scan.pb.h"

namespace lockstep {

// For each column, by its ColumnEncoding::index: how many such rows there were,
// and the value of the first.
class UnseenValues {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::Unseen>;

  // The entry lasts as long as this object.
  v1::Unseen& Of(int column);
  const List& counts() const { return counts_; }
  // Adds the counts() of later rows.
  void Merge(const List& later);
  // The same for a task that tried `encoding`.
  absl::Status Merge(const v1::Encoding& encoding,
                     const v1::ScanResult& result);

  // One line for each column that has any.
  std::vector<std::string> Notes(const v1::Encoding& encoding) const;

 private:
  List counts_;
};

}  // namespace lockstep

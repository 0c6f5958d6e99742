// What the first rows of a CSV file say about the rest: its columns, and the
// options to read it with. csv_sniffer.h finds this out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proto/plan.pb.h"

namespace arrow {
class RecordBatch;
}

namespace lockstep {

// Whether a run's first pass has already outlined the file. Nothing more is
// detected then, and an option that the pass left unset has its default. So a
// run reads its files the same way for as long as it lasts, even if a later
// build detects more.
inline bool IsPlanned(const v1::DataFile& file) {
  return !file.pieces().empty();
}

struct CsvHeader {
  // The options to read with: the job's, a delimiter, and all of `detected`.
  v1::CsvOptions csv;
  // The options that were detected, where they differ from the default.
  v1::CsvOptions detected;
  // Whether the job or the first rows leave no doubt about 1,234 or 1.234.
  bool decimal_known = false;
  // The header or, without one, the first row of data. It is empty if the file
  // has nothing but white space.
  std::vector<std::string> first_row;
  std::vector<std::string> columns;
  // A sample of rows, starting with `first_row`.
  std::shared_ptr<arrow::RecordBatch> top;
  // See TextFormat::missing_column_hint.
  std::string hint;
};

}  // namespace lockstep

// The part of the sniffer that finds a CSV file's delimiter and the title lines
// above its header. It parses the top of the file in each possible way, and
// looks for the columns that the job expects.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/csv/csv_header.h"

namespace lockstep {

// The delimiters that are tried, besides spaces.
inline constexpr std::string_view kDelimiters = ";\t|,";
inline constexpr int kMaxTitleLines = 20;

// The first lines of a file: enough for a title, a header and some rows.
struct CsvTop {
  std::string text;
  bool ends_file = false;
};

// `given` holds the job's options, and `defaults` the same with a delimiter
// filled in. The result uses `defaults` unless they find no `expected` column
// and exactly one other layout does. Its decimal mark and hint are not set yet.
absl::StatusOr<CsvHeader> DetectLayout(const v1::DataFile& file,
                                       const CsvTop& top,
                                       const v1::CsvOptions& given,
                                       const v1::CsvOptions& defaults,
                                       absl::Span<const std::string> expected);

}  // namespace lockstep

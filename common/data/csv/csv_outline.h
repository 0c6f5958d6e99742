// A pass over a CSV file's bytes, which is far quicker than reading its values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace lockstep {

struct CsvOutline {
  struct Cut {
    int64_t offset;
    int64_t rows_before;
  };
  struct StrayQuote {
    int64_t row;
    int column;
    std::string text;  // What follows it.
  };

  // Starts of rows, some MiB apart, each with a value somewhere below it.
  std::vector<Cut> cuts;
  // The last rows, or the whole text if `tail_offset` is 0.
  std::string tail;
  int64_t tail_offset = 0;
  // Whether the file showed them, where the options left that open.
  bool found_escapes = false;
  // See QuoteLexer::stray().
  std::optional<StrayQuote> stray;
  // Of the text.
  std::string digest;
};

inline constexpr int64_t kCsvPieceBytes = 8 << 20;

// `csv` must have its delimiter set.
absl::StatusOr<CsvOutline> OutlineCsv(const Storage& storage,
                                      const v1::DataFile& file,
                                      const v1::CsvOptions& csv,
                                      const Interrupted& interrupted);

}  // namespace lockstep

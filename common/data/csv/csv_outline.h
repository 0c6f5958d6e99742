// One pass over a CSV file's bytes, which is far quicker than parsing its
// values. It finds where rows start, so that workers can read the file in
// pieces. A line break may lie within quotes, so no such place can be found by
// seeking.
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
    std::string text;  // The text that follows the quote.
  };

  // Starts of rows, about `cut_bytes` apart. There is data after each.
  std::vector<Cut> cuts;
  // The last rows and their offset. If that is 0, they are the whole text.
  std::string tail;
  int64_t tail_offset = 0;
  // Whether it detected backslash escapes, which the options had left unset.
  bool found_escapes = false;
  // See QuoteLexer::stray().
  std::optional<StrayQuote> stray;
  // The digest of the whole text, to notice a change before it is read again.
  std::string digest;
};

inline constexpr int64_t kCsvPieceBytes = 8 << 20;

// `csv` must have its delimiter set, and `cut_bytes` is at most
// kCsvPieceBytes.
absl::StatusOr<CsvOutline> OutlineCsv(const Storage& storage,
                                      const v1::DataFile& file,
                                      const v1::CsvOptions& csv,
                                      int64_t cut_bytes,
                                      const Interrupted& interrupted);

}  // namespace lockstep

#include "common/data/table_file.h"

#include <fstream>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "common/data/csv_file.h"
#include "common/data/parquet_file.h"
#include "common/text/messages.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<TableFile>> TableFile::Open(
    const std::string& path, const v1::CsvOptions& csv) {
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), magic.size());
  if (magic == "PK\3\4") {
    return BadInput(
        "%s is a zip archive or an Excel workbook; unpack it, or save it as "
        "CSV",
        path);
  }
  if ((magic.starts_with("\x1F\x8B") &&
       !absl::EndsWithIgnoreCase(path, ".gz")) ||
      magic == "\xFD\x37zX") {
    return BadInput(
        "%s is compressed; unpack it, or end its name in .gz if it is gzip",
        path);
  }
  const bool parquet =
      absl::EndsWithIgnoreCase(path, ".parquet") ||
      (magic == "PAR1" && !absl::EndsWithIgnoreCase(path, ".csv"));
  ABSL_ASSIGN_OR_RETURN(auto file,
                        parquet ? OpenParquet(path, csv) : OpenCsv(path, csv));
  if (file->columns().size() > kMaxColumns) {
    return BadInput("%s has %s columns, over the limit of %s", path,
                    Grouped(file->columns().size()), Grouped(kMaxColumns));
  }
  return file;
}

absl::StatusOr<std::vector<int>> TableFile::Find(
    absl::Span<const std::string> names) const {
  constexpr int kRepeated = -1;
  absl::flat_hash_map<std::string_view, int> index;
  for (int i = 0; i < std::ssize(columns_); ++i) {
    if (const auto [entry, added] = index.emplace(columns_[i], i); !added)
      entry->second = kRepeated;
  }
  std::vector<int> found;
  for (const std::string& name : names) {
    const auto entry = index.find(name);
    if (entry == index.end()) {
      return BadInput("%s has no column %s; %sits columns are %s%s", path_,
                      Quoted(name),
                      absl::StrContains(name, ',')
                          ? "write several as a list, like [a, b]; "
                          : Suggestion(name, columns_),
                      QuotedList(columns_), MissingColumnHint());
    }
    if (entry->second == kRepeated) {
      return BadInput("%s has more than one column named %s; rename one%s",
                      path_, Quoted(name), MissingColumnHint());
    }
    found.push_back(entry->second);
  }
  return found;
}

}  // namespace lockstep

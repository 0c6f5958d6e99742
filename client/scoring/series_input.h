#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/scoring/model_session.h"
#include "common/data/series/series_stream.h"
#include "common/data/series/series_table.h"

namespace lockstep::client {

// Whether numeric labels are among the features.
bool ReadsOwnPast(const v1::Encoding& encoding);

// Reads all the session's files into `table`, and sorts it.
absl::Status ReadSeries(const ModelSession& session, const RowEncoder& encoder,
                        bool with_labels, SeriesTable& table);

// The windows in a session's files. It streams series that are in the order of
// time, and sorts others in memory. Call one of its two passes, once.
class SeriesInput {
 public:
  // The `kept` columns of some rows, and the window before each or null.
  using Visitor = absl::FunctionRef<absl::Status(
      const Batch& kept, std::vector<const float*> windows)>;

  // Both must outlive it.
  SeriesInput(const ModelSession& session, RowEncoder& encoder)
      : session_(session), encoder_(encoder) {}

  // Visits the rows as the files have them.
  absl::Status ForEachRow(const std::vector<std::string>& kept, Visitor visit);
  // Sorted by key.
  absl::StatusOr<std::vector<LastWindow>> LastWindows();

 private:
  // Makes `stream_`, or fills `table_`.
  absl::Status Prepare();
  const float* WindowEndingAt(int64_t position, const Series& series) const;

  const ModelSession& session_;
  RowEncoder& encoder_;
  std::unique_ptr<SeriesStream> stream_;
  std::unique_ptr<SeriesTable> table_;
};

}  // namespace lockstep::client

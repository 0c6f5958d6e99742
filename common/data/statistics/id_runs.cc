#include "common/data/statistics/id_runs.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/statistics/number_summary.h"
#include "google/protobuf/io/coded_stream.h"

namespace lockstep {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kEntryStartBytes = 30;  // Three varints at their longest.

struct RunCursor {
  // Returns false if the run is damaged. It must not be at its end.
  bool Advance() {
    CodedInputStream start(reinterpret_cast<const uint8_t*>(rest.data()),
                           std::min(rest.size(), kEntryStartBytes));
    uint64_t shared = 0;
    uint64_t more = 0;
    if (!start.ReadVarint64(&shared) || !start.ReadVarint64(&more) ||
        !start.ReadVarint64(&rows))
      return false;
    rest.remove_prefix(start.CurrentPosition());
    if (shared > id.size() || more > rest.size()) return false;
    id.resize(shared);
    id += rest.substr(0, more);
    rest.remove_prefix(more);
    return true;
  }

  std::string_view rest;
  std::string id;
  uint64_t rows = 0;
};

}  // namespace

void IdRunWriter::Add(std::string_view id, int64_t rows) {
  const size_t shared = std::ranges::mismatch(id, last_).in1 - id.begin();
  uint8_t start[kEntryStartBytes];
  uint8_t* end = start;
  for (const uint64_t number :
       {shared, id.size() - shared, static_cast<uint64_t>(rows)})
    end = CodedOutputStream::WriteVarint64ToArray(number, end);
  bytes_.append(reinterpret_cast<const char*>(start), end - start);
  bytes_ += id.substr(shared);
  last_ = id;
}

absl::Status MergeIdRuns(absl::Span<const std::string_view> runs,
                         IdVisitor visit) {
  std::vector<RunCursor> cursors(runs.size());
  std::vector<RunCursor*> heap;
  const auto later = [](const RunCursor* a, const RunCursor* b) {
    return a->id > b->id;
  };
  const auto push = [&](RunCursor& cursor) {
    if (cursor.rest.empty()) return true;
    if (!cursor.Advance()) return false;
    heap.push_back(&cursor);
    std::ranges::push_heap(heap, later);
    return true;
  };
  for (size_t i = 0; i < runs.size(); ++i) {
    cursors[i].rest = runs[i];
    if (!push(cursors[i])) return MismatchedResultError();
  }
  for (std::string id; !heap.empty();) {
    id = heap.front()->id;
    uint64_t rows = 0;
    while (!heap.empty() && heap.front()->id == id) {
      std::ranges::pop_heap(heap, later);
      RunCursor& cursor = *heap.back();
      heap.pop_back();
      rows += cursor.rows;
      if (!push(cursor)) return MismatchedResultError();
    }
    ABSL_RETURN_IF_ERROR(visit(id, static_cast<int64_t>(rows)));
  }
  return absl::OkStatus();
}

}  // namespace lockstep

// One stage of the first pass: one kind of task, over one set of files. It cuts
// the set into tasks of a second or less, and writes what they find out about
// the files and their pieces back into the plan.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/spec/data_spec.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The plan must outlive it, and only the stage may change the plan's files in
// that time. Not thread-safe.
class ScanStage {
 public:
  // `common` has what all its tasks share: their kind, and no files.
  ScanStage(const v1::DataSpec& spec, v1::Plan& plan, DataSet set,
            v1::ScanTask common);

  int tasks() const { return cuts_.size(); }
  // The task has no number yet.
  v1::ScanTask Task(int index) const;
  // Takes the `files` of that task's result. Fails if they are not the task's.
  absl::Status TakeFiles(int index, const v1::DataFiles& found);

 private:
  // Files for an outline, and otherwise pieces, from `begin` to before `end`.
  struct Cut {
    int begin = 0;
    int end = 0;
  };

  void CutBySize(int count, absl::FunctionRef<int64_t(int)> bytes_of);
  // Adds the pieces of data.labels_from that hold the cut's labels.
  void AddLabelPieces(Cut cut, v1::ScanTask& task) const;

  v1::DataFiles& files_;
  v1::ScanTask common_;
  std::vector<IndexedPiece> pieces_;
  std::vector<v1::Piece*> mutable_pieces_;  // The same ones.
  std::vector<IndexedPiece> label_pieces_;
  std::vector<Cut> cuts_;
};

}  // namespace lockstep

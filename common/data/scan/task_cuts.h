// Cuts a data set into tasks of a second or less.
#pragma once

#include <vector>

#include "common/data/pieces/piece_reader.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Files, or pieces, from `begin` to before `end`.
struct TaskCut {
  int begin = 0;
  int end = 0;
};

std::vector<TaskCut> CutFiles(const v1::DataFiles& files);
std::vector<TaskCut> CutPieces(const std::vector<PlacedPiece>& pieces);

// Gives `task` its part of the `pieces`, and the `labels` that go with it.
void AssignPieces(const std::vector<PlacedPiece>& pieces,
                  const std::vector<PlacedPiece>& labels, TaskCut cut,
                  v1::ScanTask& task);

}  // namespace lockstep

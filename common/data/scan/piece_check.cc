#include "common/data/scan/piece_check.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/pieces/job_files.h"
#include "common/data/pieces/packed_reader.h"
#include "common/data/storage/fingerprint.h"

namespace lockstep {
namespace {

// The pieces of `set` that must be read again. Labels are read along with the
// rows that they label, so a suspect file of labels makes that all of them.
// No fingerprint covers the bytes of images that are files of their own.
std::vector<int> SuspectPieces(const v1::Plan& plan, const v1::Plan& located,
                               DataSet set) {
  const auto suspect = [&](DataSet each, int file) {
    return MayHaveChanged(PlannedFiles(plan, each).files(file),
                          PlannedFiles(located, each).files(file));
  };
  const DataSet label_set = LabelSetOf(set);
  bool labels = false;
  for (int file = 0; file < PlannedFiles(located, label_set).files_size();
       ++file) {
    labels |= suspect(label_set, file);
  }
  const v1::DataFiles& files = PlannedFiles(located, set);
  std::vector<int> pieces;
  for (int file = 0, next = 0; file < files.files_size(); ++file) {
    const bool whole = labels || suspect(set, file);
    for (const v1::Piece& piece : files.files(file).pieces()) {
      if (whole || piece.has_files_checksum()) pieces.push_back(next);
      ++next;
    }
  }
  return pieces;
}

}  // namespace

absl::Status CheckPieces(const Storage& storage, const DataConfig& config,
                         const v1::Plan& plan, int threads,
                         const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const v1::Plan located,
                        LocatePlan(storage, config, plan, interrupted));
  for (const DataSet set : {kTrainSet, kValidationSet}) {
    const std::vector<int> pieces = SuspectPieces(plan, located, set);
    const std::vector<std::string> columns = PlannedColumns(config, plan, set);
    std::vector<std::optional<PieceReader>> readers(threads);
    ABSL_RETURN_IF_ERROR(ForEachInParallel(
        pieces.size(), threads, interrupted,
        [&](int64_t i, int thread, const Interrupted& stop) {
          if (!readers[thread]) {
            readers[thread].emplace(storage, config, PlannedFiles(located, set),
                                    PlannedFiles(located, LabelSetOf(set)));
          }
          return readers[thread]->Read(
              pieces[i], columns, stop,
              [](Batch&, Batch&) { return absl::OkStatus(); });
        }));
  }
  return absl::OkStatus();
}

}  // namespace lockstep

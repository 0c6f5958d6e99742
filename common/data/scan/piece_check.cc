#include "common/data/scan/piece_check.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/features/row_encoder.h"
#include "common/data/pieces/packed_reader.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/series/series_table.h"
#include "common/data/storage/fingerprint.h"

namespace lockstep {
namespace {

// In the order of AllDataPaths.
enum { kTrain, kValidation, kLabels, kSets = 4 };

std::array<const v1::DataFiles*, kSets> SetsOf(const v1::Plan& plan) {
  return {&plan.train(), &plan.validation(), &plan.train_labels(),
          &plan.validation_labels()};
}

// Those that the set's checksums cover.
std::vector<std::string> ColumnsOf(const v1::DataSpec& spec,
                                   const v1::Plan& plan, int set) {
  std::vector<std::string> columns = SeriesColumns(
      plan.encoding().window(), RowEncoder(plan.encoding(), spec.weight()));
  if (set == kTrain) {
    columns.insert(columns.end(), plan.empty_columns().begin(),
                   plan.empty_columns().end());
  }
  return columns;
}

}  // namespace

absl::Status CheckPieces(const Storage& storage, const v1::JobSpec& job,
                         const v1::Plan& plan, int threads,
                         const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const v1::Plan located,
                        LocatePlan(storage, job, plan, interrupted));
  const auto sets = SetsOf(located);
  // The files of data.labels_from are read along with those that they label.
  for (const int set : {kTrain, kValidation}) {
    const auto suspect = [&](int each, int file) {
      return MayHaveChanged(SetsOf(plan)[each]->files(file),
                            sets[each]->files(file));
    };
    bool labels = false;
    for (int file = 0; file < sets[set + kLabels]->files_size(); ++file)
      labels |= suspect(set + kLabels, file);
    std::vector<int> pieces;
    for (int file = 0, next = 0; file < sets[set]->files_size(); ++file) {
      const int end = next + sets[set]->files(file).pieces_size();
      if (!labels && !suspect(set, file)) next = end;
      while (next < end) pieces.push_back(next++);
    }
    const std::vector<std::string> columns = ColumnsOf(job.data(), plan, set);
    std::vector<std::optional<PieceReader>> readers(threads);
    ABSL_RETURN_IF_ERROR(ForEachInParallel(
        pieces.size(), threads, interrupted,
        [&](int64_t i, int thread, const Interrupted& stop) {
          if (!readers[thread])
            readers[thread].emplace(storage, job, *sets[set],
                                    *sets[set + kLabels]);
          return readers[thread]->Read(
              pieces[i], columns, stop,
              [](Batch&, Batch&) { return absl::OkStatus(); });
        }));
  }
  return absl::OkStatus();
}

}  // namespace lockstep

#include "common/data/pieces/named_images.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/data/images/image_loader.h"
#include "common/data/pieces/job_files.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pixels/decoding.h"
#include "common/data/spec/data_spec.h"

namespace lockstep {

absl::StatusOr<v1::DataFile> NamedImages(const Storage& storage,
                                         const DataConfig& config) {
  v1::DataFile named;
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](Batch& batch) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const FileCells read, ReadFileCells(batch, 0));
    for (const FileCell& cell : read.cells) {
      if (cell.bytes || cell.path.empty()) continue;
      const std::string path = PathInCell(batch.file(), cell.path);
      if (!seen.insert(path).second) continue;
      const absl::StatusOr<std::string> bytes = storage.ReadImage(path);
      if (absl::IsAborted(bytes.status())) return bytes.status();
      if (!bytes.ok() || !StartsLikeImage(*bytes)) continue;
      named.mutable_images()->add_names(path);
      named.mutable_images()->add_bytes(std::ssize(*bytes));
      named.set_bytes(named.bytes() + std::ssize(*bytes));
    }
    return absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(const JobFiles listed, ListJobFiles(storage, config));
  for (const DataSet set : {kTrainSet, kValidationSet}) {
    for (const v1::DataFile& file : listed.sets[set]) {
      if (file.has_images()) continue;
      ABSL_ASSIGN_OR_RETURN(const auto table, OpenJobFile(storage, config, file,
                                                          /*labels=*/false));
      for (const InputConfig& input : config.inputs) {
        if (!input.spec.has_image()) continue;
        const auto column = table->Find({input.spec.image().column()});
        if (column.ok() &&
            table->FileFormOf(column->front()) != FileForm::kBytes)
          ABSL_RETURN_IF_ERROR(table->Scan(*column, {}, add));
      }
    }
  }
  return named;
}

}  // namespace lockstep

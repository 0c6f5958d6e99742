// The functions of liblockstep. library/include/lockstep.h says what they do.
#include <algorithm>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "arrow/c/bridge.h"
#include "arrow/c/helpers.h"
#include "arrow/record_batch.h"
#include "client/library/include/lockstep.h"
#include "client/library/loaded_model.h"
#include "common/base/messages.h"

struct LockstepModel : lockstep::client::LoadedModel {
  using LoadedModel::LoadedModel;
};

namespace lockstep::client {
namespace {

// Runs one call of the API. `work` returns its notes. No exception may reach
// the caller, and the caller's rounding mode must not reach the arithmetic.
LockstepStatus Guarded(char** message,
                       absl::FunctionRef<absl::StatusOr<std::string>()> work) {
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  const absl::Cleanup restore = [&] { std::fesetenv(&callers); };
  const auto say = [&](std::string_view text) {
    if (message)
      *message = text.empty() ? nullptr : strndup(text.data(), text.size());
  };
  try {
    const absl::StatusOr<std::string> notes = work();
    say(notes.ok() ? *notes : notes.status().message());
    if (notes.ok()) return LOCKSTEP_OK;
    return absl::IsInvalidArgument(notes.status()) ||
                   absl::IsNotFound(notes.status())
               ? LOCKSTEP_BAD_INPUT
               : LOCKSTEP_FAILED;
  } catch (const std::bad_alloc&) {
    say("out of memory; predict fewer rows at a time");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return LOCKSTEP_FAILED;
}

absl::Status NullError(std::string_view names) {
  return BadInput("%s must not be NULL", names);
}

absl::StatusOr<std::string> OpenModel(const std::string& name, WholeFile file,
                                      LockstepModel*& opened) {
  ABSL_ASSIGN_OR_RETURN(Model model,
                        LoadModel(name, std::move(file), Verify::kOnUse));
  opened = new LockstepModel(std::move(model));
  return "";
}

absl::Status ImportError(const arrow::Status& status) {
  return BadInput("data: is no Arrow record batch: %s",
                  Printable(status.message()));
}

absl::StatusOr<MemoryTable> Validated(MemoryTable table) {
  for (const auto& batch : table.batches) {
    if (const arrow::Status valid = batch->Validate(); !valid.ok())
      return ImportError(valid);
  }
  return table;
}

absl::StatusOr<MemoryTable> ImportBatch(ArrowSchema* schema, ArrowArray* rows) {
  // Arrow releases neither if it fails early.
  const absl::Cleanup release = [&] {
    if (schema) ArrowSchemaRelease(schema);
    if (rows) ArrowArrayRelease(rows);
  };
  if (!schema || !rows) return NullError("schema and rows");
  const auto batch = arrow::ImportRecordBatch(rows, schema);
  if (!batch.ok()) return ImportError(batch.status());
  return Validated({(*batch)->schema(), {*batch}});
}

absl::StatusOr<MemoryTable> ImportStream(ArrowArrayStream* rows) {
  if (!rows) return NullError("rows");
  const auto reader = arrow::ImportRecordBatchReader(rows);
  if (!reader.ok()) return ImportError(reader.status());
  auto batches = (*reader)->ToRecordBatches();
  if (!batches.ok()) return ImportError(batches.status());
  return Validated({(*reader)->schema(), *std::move(batches)});
}

absl::StatusOr<std::string> PredictTable(
    LockstepModel* model, const LockstepOptions* given,
    const absl::StatusOr<MemoryTable>& table, ArrowSchema* result_schema,
    ArrowArray* result) {
  ABSL_RETURN_IF_ERROR(table.status());
  if (!model || !result) return NullError("model and result");
  const LockstepOptions options = given ? *given : LockstepOptions();
  if (options.flags >= 2 * LOCKSTEP_FORECAST)
    return BadInput("flags: has one that this lockstep lacks; upgrade it");
  if (options.threads < 0) return BadInput("threads: must not be negative");
  PredictionColumnOptions columns = {
      .probabilities = (options.flags & LOCKSTEP_PROBABILITIES) != 0,
      .encoded = (options.flags & LOCKSTEP_ENCODED) != 0,
      .forecast = (options.flags & LOCKSTEP_FORECAST) != 0};
  if (columns.encoded && columns.forecast) {
    return BadInput(
        "flags: a forecast has no encoded rows; ask for one of them");
  }
  const std::string layer = options.layer ? options.layer : "";
  if (options.layer) {
    if (layer.empty()) return BadInput("layer: is empty; give a name");
    if (options.flags != 0) {
      return BadInput(
          "layer: gives that layer's values alone; ask for no more");
    }
    columns.name = layer;
  }
  if (options.prediction_column) columns.name = options.prediction_column;
  if (columns.name.empty())
    return BadInput("prediction_column: is empty; give a name");
  ABSL_ASSIGN_OR_RETURN(
      const PredictedRows predicted,
      model->Predict(*table, columns, layer, options.threads));
  std::string notes = absl::StrJoin(predicted.notes, "\n");
  const arrow::Status exported =
      arrow::ExportRecordBatch(*predicted.rows, result, result_schema);
  if (!exported.ok()) return absl::InternalError(exported.message());
  return notes;
}

}  // namespace
}  // namespace lockstep::client

using lockstep::client::Guarded;
using lockstep::client::NullError;
using lockstep::client::OpenModel;
using lockstep::client::PredictTable;

// NOLINTBEGIN(readability-identifier-naming): they are C's.
LockstepStatus lockstep_open(const char* path, LockstepModel** model,
                             char** message) {
  return Guarded(message, [&]() -> absl::StatusOr<std::string> {
    if (!path || !model) return NullError("path and model");
    *model = nullptr;
    ABSL_ASSIGN_OR_RETURN(lockstep::WholeFile file,
                          lockstep::OpenLocalFile(path));
    return OpenModel(path, std::move(file), *model);
  });
}

LockstepStatus lockstep_open_bytes(const void* bytes, size_t size,
                                   const char* name, LockstepModel** model,
                                   char** message) {
  return Guarded(message, [&]() -> absl::StatusOr<std::string> {
    if (!bytes || !name || !model) return NullError("bytes, name and model");
    *model = nullptr;
    lockstep::Pages copy(size);
    std::copy_n(static_cast<const char*>(bytes), size, copy.data());
    return OpenModel(name, {lockstep::SharedBytes::Own(std::move(copy))},
                     *model);
  });
}

void lockstep_close(LockstepModel* model) { delete model; }

const char* lockstep_describe(const LockstepModel* model) {
  return model->description().c_str();
}

LockstepStatus lockstep_predict(LockstepModel* model,
                                const LockstepOptions* options,
                                ArrowSchema* schema, ArrowArray* rows,
                                ArrowSchema* result_schema, ArrowArray* result,
                                char** message) {
  return Guarded(message, [&] {
    return PredictTable(model, options,
                        lockstep::client::ImportBatch(schema, rows),
                        result_schema, result);
  });
}

LockstepStatus lockstep_predict_stream(LockstepModel* model,
                                       const LockstepOptions* options,
                                       ArrowArrayStream* rows,
                                       ArrowSchema* result_schema,
                                       ArrowArray* result, char** message) {
  return Guarded(message, [&] {
    return PredictTable(model, options, lockstep::client::ImportStream(rows),
                        result_schema, result);
  });
}

LockstepStatus lockstep_predict_json(LockstepModel* model,
                                     const LockstepOptions* options,
                                     const char* rows, size_t size,
                                     ArrowSchema* result_schema,
                                     ArrowArray* result, char** message) {
  return Guarded(message, [&]() -> absl::StatusOr<std::string> {
    if (!rows) return NullError("rows");
    return PredictTable(model, options,
                        lockstep::MemoryTable::FromJson({rows, size}),
                        result_schema, result);
  });
}

void lockstep_free(char* message) { std::free(message); }
// NOLINTEND(readability-identifier-naming)

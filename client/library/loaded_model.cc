#include "client/library/loaded_model.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "client/scoring/forecasts.h"
#include "client/scoring/predictor_pool.h"
#include "common/base/messages.h"
#include "common/data/features/network_ports.h"
#include "common/data/paths/limits.h"
#include "common/data/spec/image_options.h"
#include "common/os/resource_limits.h"
#include "common/predict/model_input.h"
#include "nlohmann/json.hpp"

namespace lockstep::client {
namespace {

// Gathers what is written into one record batch.
class BatchCollector final : public TableWriter {
 public:
  absl::Status Close() override {
    if (batches_.size() == 1) return absl::OkStatus();
    const auto whole = arrow::ConcatenateRecordBatches(batches_);
    if (whole.ok()) batches_ = {*whole};
    return FromArrow(whole.status());
  }
  // Call it after Close().
  const std::shared_ptr<arrow::RecordBatch>& whole() const {
    return batches_[0];
  }

 private:
  absl::Status WriteRows(const arrow::RecordBatch& rows) override {
    batches_.push_back(arrow::RecordBatch::Make(rows.schema(), rows.num_rows(),
                                                rows.columns()));
    return absl::OkStatus();
  }

  arrow::RecordBatchVector batches_;
};

std::string DescriptionOf(const Model& model) {
  using Json = nlohmann::ordered_json;
  const v1::Encoding& encoding = model.info.encoding();
  Json features = Json::array();
  absl::flat_hash_set<std::string> seen;
  for (const std::string& column : FeatureColumns(encoding)) {
    if (seen.insert(column).second) features.push_back(column);
  }
  Json inputs = Json::array();
  for (const NetworkInput& input : NetworkInputs(encoding)) {
    inputs.push_back({{"name", input.name},
                      {"shape", model.graph.InputNamed(input.name).shape()}});
  }
  const Json description = {{"name", model.info.job().name()},
                            {"digest", model.info.outcome().digest()},
                            {"features", features},
                            {"input_shape", model.graph.input().shape()},
                            {"inputs", inputs}};
  return description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// One batch of a table, and what came of it.
struct BatchTask {
  Batch batch;
  std::vector<AddedColumn> added;
  UnseenValues unseen;
  absl::Status status;
};

}  // namespace

LoadedModel::LoadedModel(Model model)
    : model_(std::move(model)),
      features_(FeatureColumns(model_.info.encoding())),
      description_(DescriptionOf(model_)),
      cores_(UsableCores()),
      predictors_(model_, cores_) {}

absl::StatusOr<PredictedRows> LoadedModel::Predict(
    const MemoryTable& table, PredictionColumnOptions options,
    const std::string& layer, int threads) {
  ABSL_RETURN_IF_ERROR(CheckColumnOptions(model_.info, options));
  threads = threads == 0 ? cores_ : std::min(threads, cores_);
  std::vector<std::string> of_layer;
  const auto describe_layer = [&](Predictor& predictor) {
    of_layer = predictor.encoder().Columns();
    options.layer_values = predictor.Columns()[0].width;
    return absl::OkStatus();
  };
  if (!layer.empty()) {
    ABSL_RETURN_IF_ERROR(predictors_.With(SuitsCopies(model_) ? 1 : threads,
                                          layer, describe_layer));
  }
  const Request request = {table, options, layer,
                           layer.empty() ? features_ : of_layer, threads};
  BatchCollector writer;
  std::vector<std::string> notes;
  const bool has_rows = std::ranges::any_of(
      table.batches, [](const auto& rows) { return rows->num_rows() > 0; });
  if (has_rows && table.schema->num_fields() == 0) {
    return BadInput("data has no columns; the model takes %s",
                    QuotedList(request.features));
  }
  if (!has_rows && !options.forecast) {
    ABSL_RETURN_IF_ERROR(
        writer.Write(PredictionColumns(model_.info, options).empty()));
  } else if (model_.info.encoding().has_window()) {
    ABSL_RETURN_IF_ERROR(PredictSeries(request, writer, notes));
  } else {
    ABSL_RETURN_IF_ERROR(PredictRows(request, writer, notes));
  }
  ABSL_RETURN_IF_ERROR(writer.Close());
  const arrow::Schema& schema = *writer.whole()->schema();
  if (schema.num_fields() > 1 && !schema.HasDistinctFieldNames()) {
    return BadInput(
        "prediction_column: another new column is called %s; choose another "
        "name",
        Quoted(options.name));
  }
  return PredictedRows{writer.whole(), std::move(notes)};
}

absl::Status LoadedModel::PredictRows(const Request& request,
                                      TableWriter& writer,
                                      std::vector<std::string>& notes) {
  const auto& [table, options, layer, features, threads] = request;
  ABSL_ASSIGN_OR_RETURN(const auto file, OpenModelInput(table, model_.info));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, file->Find(features));
  const bool copies = SuitsCopies(model_);
  // Smaller batches than this would not repay the start of a thread.
  const int64_t task_rows =
      HasImages(model_.info.encoding()) ? kImagesAtOnce : 2048;
  std::vector<BatchTask> tasks;
  int64_t rows = 0;
  ABSL_RETURN_IF_ERROR(file->Scan(columns, {}, [&](Batch& batch) {
    rows += batch.rows();
    if (batch.rows() <= task_rows) {
      tasks.push_back({std::move(batch)});
      return absl::OkStatus();
    }
    for (int64_t begin = 0; begin < batch.rows(); begin += task_rows)
      tasks.push_back({batch.Slice(begin, task_rows)});
    return absl::OkStatus();
  }));

  std::atomic<size_t> next = 0;
  const auto work = [&] {
    return predictors_.With(
        copies ? 1 : threads, layer, [&](Predictor& predictor) {
          predictor.SetColumns(options);
          for (size_t i = next++; i < tasks.size(); i = next++) {
            BatchTask& task = tasks[i];
            task.added = predictor.Columns();
            task.status =
                predictor.Predict(task.batch, {}, absl::MakeSpan(task.added));
            task.unseen = predictor.encoder().TakeUnseen();
            // The earlier batches are all taken, so the first error is still
            // found.
            if (!task.status.ok()) next = tasks.size();
          }
          return absl::OkStatus();
        });
  };
  std::vector<std::future<absl::Status>> helpers;
  for (int i = 1; copies && i < threads && i * task_rows < rows; ++i)
    helpers.push_back(std::async(std::launch::async, work));
  absl::Status status = work();
  for (auto& helper : helpers) status.Update(helper.get());
  ABSL_RETURN_IF_ERROR(status);

  UnseenValues& unseen = tasks[0].unseen;
  for (BatchTask& task : tasks) {
    ABSL_RETURN_IF_ERROR(task.status);
    ABSL_RETURN_IF_ERROR(writer.Write(std::exchange(task.added, {})));
    if (&task.unseen != &unseen) unseen.Merge(task.unseen.counts());
  }
  notes = unseen.Notes(model_.info.encoding());
  return absl::OkStatus();
}

absl::Status LoadedModel::PredictSeries(const Request& request,
                                        TableWriter& writer,
                                        std::vector<std::string>& notes) {
  const auto& [table, options, layer, features, threads] = request;
  const auto note = [&](const std::string& text) { notes.push_back(text); };
  ABSL_ASSIGN_OR_RETURN(const auto inputs,
                        InputFiles::InMemory(model_.info, table, note));
  return predictors_.With(threads, layer, [&](Predictor& predictor) {
    predictor.SetColumns(options);
    const absl::StatusOr<int64_t> rows =
        options.forecast
            ? WriteForecast(*inputs, predictor, predictor.Columns(), writer)
            : WriteSeriesRows(*inputs, predictor, {}, predictor.Columns(),
                              writer);
    inputs->Note(predictor.encoder().UnseenCategories());
    return rows.status();
  });
}

}  // namespace lockstep::client

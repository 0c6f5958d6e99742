// Calls liblockstep from several threads at once, so that the sanitizers see
// it. The Python tests compare its bits with those of `lockstep predict`.

#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arrow/array/builder_binary.h"
#include "arrow/c/bridge.h"
#include "arrow/csv/parser.h"
#include "arrow/io/file.h"
#include "arrow/record_batch.h"
#include "arrow/table.h"
#include "client/library/include/lockstep.h"
#include "gmock/gmock.h"
#include "parquet/arrow/reader.h"

namespace lockstep {
namespace {

using Rows = std::shared_ptr<arrow::RecordBatch>;

// Every column is text. Arrow's own reader starts threads that TSan distrusts.
Rows CsvRows(std::string_view text) {
  arrow::csv::BlockParser parser(arrow::csv::ParseOptions::Defaults());
  uint32_t parsed = 0;
  EXPECT_TRUE(parser.ParseFinal(text, &parsed).ok());
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int column = 0; column < parser.num_cols(); ++column) {
    arrow::StringBuilder cells;
    const auto append = [&](const uint8_t* cell, uint32_t size, bool) {
      return cells.Append(cell, static_cast<int32_t>(size));
    };
    EXPECT_TRUE(parser.VisitColumn(column, append).ok());
    fields.push_back(
        arrow::field(std::string(cells.GetView(0)), arrow::utf8()));
    columns.push_back((*cells.Finish())->Slice(1));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), parser.num_rows() - 1,
                                  columns);
}

Rows NewRowsIn(const std::filesystem::path& folder) {
  const bool is_csv = std::filesystem::exists(folder / "new.csv");
  const auto file = *arrow::io::MemoryMappedFile::Open(
      folder / (is_csv ? "new.csv" : "new.parquet"), arrow::io::FileMode::READ);
  if (is_csv) return CsvRows((*file->Read(*file->GetSize()))->ToString());
  const auto reader =
      *parquet::arrow::OpenFile(file, arrow::default_memory_pool());
  reader->set_use_threads(false);
  return *(*reader->ReadTable())->CombineChunksToBatch();
}

// Gives null after a failure, and sets `said` to the library's message.
Rows Predict(LockstepModel* model, const Rows& rows, int threads,
             std::string& said) {
  ArrowSchema schema, result_schema;
  ArrowArray array, result;
  EXPECT_TRUE(arrow::ExportRecordBatch(*rows, &array, &schema).ok());
  const LockstepOptions options = {.threads = threads};
  char* message = nullptr;
  const LockstepStatus status = lockstep_predict(
      model, &options, &schema, &array, &result_schema, &result, &message);
  said = message ? message : "";
  lockstep_free(message);
  if (status != LOCKSTEP_OK) return nullptr;
  return *arrow::ImportRecordBatch(&result, &result_schema);
}

class ManyThreadsTest : public testing::TestWithParam<std::string> {};

TEST_P(ManyThreadsTest, EachCallGivesWhatItWouldAlone) {
  const auto folder = std::filesystem::path(LOCKSTEP_SAMPLES) / GetParam();
  LockstepModel* model = nullptr;
  ASSERT_EQ(
      lockstep_open((folder / "model.safetensors").c_str(), &model, nullptr),
      LOCKSTEP_OK);
  const Rows few = NewRowsIn(folder);
  // A call shares this many among threads of its own. A series cannot repeat.
  const size_t copies = GetParam() == "series" ? 1 : 2048 / few->num_rows() + 1;
  const Rows many = *arrow::ConcatenateRecordBatches(std::vector(copies, few));

  // The first calls come at once too, since they make the predictors.
  struct Answer {
    Rows result;
    std::string notes, refusal;
  };
  const auto rows_of = [&](size_t call) { return call % 3 ? few : many; };
  const auto ask = [&](size_t call, int threads) {
    Answer answer;
    Predict(model, *few->SelectColumns({}), threads, answer.refusal);
    answer.result = Predict(model, rows_of(call), threads, answer.notes);
    return answer;
  };
  std::vector<std::future<Answer>> calls(6);
  for (size_t i = 0; i < calls.size(); ++i)
    calls[i] = std::async(std::launch::async, ask, i, i % 2);
  for (const auto& call : calls) call.wait();

  for (size_t i = 0; i < calls.size(); ++i) {
    const Answer together = calls[i].get(), alone = ask(i, 1);
    ASSERT_TRUE(together.result && alone.result) << together.notes;
    EXPECT_EQ(together.result->num_rows(), rows_of(i)->num_rows());
    EXPECT_TRUE(together.result->Equals(
        *alone.result, arrow::EqualOptions().nans_equal(true)));
    EXPECT_EQ(together.notes, alone.notes);
    EXPECT_THAT(together.refusal, testing::HasSubstr("has no columns"));
  }
  lockstep_close(model);
}

INSTANTIATE_TEST_SUITE_P(Samples, ManyThreadsTest,
                         testing::Values("arrays", "categories", "dates",
                                         "encoder", "ids", "images", "numbers",
                                         "series", "timestamps", "typed",
                                         "words"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace lockstep

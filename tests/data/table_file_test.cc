#include "common/data/tables/table_file.h"

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/data/tables/table_writer.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

// Writes a table in the format of the parameter's extension, and serves it as
// an upload from a coordinator that can go away.
class TableFileTest : public testing::TestWithParam<std::string> {
 protected:
  TableFileTest() {
    const auto sink = [this](std::string_view bytes) {
      coordinator_->bytes += bytes;
      return absl::OkStatus();
    };
    const auto writer = GetParam() == "csv" ? TableWriter::Csv(sink, {})
                                            : TableWriter::Parquet(sink);
    EXPECT_EQ(writer->Write({{"size", std::vector<int64_t>{30, 45}},
                             {"town", std::vector<std::string>{"Ely", "Rye"}}}),
              absl::OkStatus());
    EXPECT_EQ(writer->Close(), absl::OkStatus());

    file_.set_path("year=2026/flats." + GetParam());
    file_.set_bytes(coordinator_->bytes.size());
    v1::Partition& partition = *file_.add_partitions();
    partition.set_column("year");
    partition.set_value("2026");

    options_.upload.add_paths();
    options_.read_upload = [coordinator = coordinator_](
                               int64_t offset,
                               int64_t size) -> absl::StatusOr<std::string> {
      if (coordinator->reads_left-- <= 0) return absl::UnavailableError("gone");
      return coordinator->bytes.substr(offset, size);
    };
  }

  // The cells of the named columns, one column after another.
  absl::StatusOr<std::string> Read(const std::vector<std::string>& names) {
    const Storage storage(options_);
    ABSL_ASSIGN_OR_RETURN(const auto table,
                          TableFile::Open(storage, file_, {}));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, table->Find(names));
    std::string all;
    ABSL_RETURN_IF_ERROR(
        table->Scan(columns, {}, [&](Batch& batch) -> absl::Status {
          for (int column = 0; column < std::ssize(columns); ++column) {
            ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
            for (const Cell& cell : cells)
              absl::StrAppend(&all, cell.text, ";");
          }
          return absl::OkStatus();
        }));
    return all;
  }

  struct Coordinator {
    std::string bytes;
    std::atomic<int> reads_left = 1000;
  };

  // It is shared, because Arrow may read ahead after a scan has failed.
  const std::shared_ptr<Coordinator> coordinator_ =
      std::make_shared<Coordinator>();
  v1::DataFile file_;
  Storage::Options options_;
};

TEST_P(TableFileTest, GivesStoredColumnsAndPartitionsInAnyOrderAndCase) {
  ASSERT_OK_AND_ASSIGN(const std::string cells,
                       Read({"year", "TOWN", "size", "town"}));

  EXPECT_EQ(cells, "2026;2026;Ely;Rye;30;45;Ely;Rye;");
}

TEST_P(TableFileTest, AnOutageAtAnyReadIsNotBlamedOnTheFile) {
  for (int reads = 0;; ++reads) {
    coordinator_->reads_left = reads;
    const absl::Status status = Read({"size"}).status();
    if (status.ok()) {
      EXPECT_GE(reads, 2);
      break;
    }
    ASSERT_EQ(status, absl::AbortedError(absl::StrCat(
                          "cannot read ", file_.path(),
                          ": the coordinator did not send it: gone")));
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, TableFileTest,
                         testing::Values("csv", "parquet"));

}  // namespace
}  // namespace lockstep

#include "common/data/json/json_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/json/json_columns.h"
#include "common/data/json/json_fields.h"
#include "common/data/paths/limits.h"
#include "common/data/reader/schema_reader.h"
#include "common/data/reader/text_stream.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

constexpr int64_t kBlockBytes = 1 << 20;

struct JsonLine {
  // It is JSON, as far as Python's words go.
  std::string_view text;
  int64_t number;
  // Where it starts, counted from the start of what is read.
  int64_t offset;
};

// Visits the lines that are not blank, and adds all the bytes to `digester`.
absl::Status ForEachLine(
    arrow::io::InputStream& stream, const std::string& path,
    int64_t lines_before, Digester& digester,
    absl::FunctionRef<absl::Status(const JsonLine&)> visit) {
  std::string pending;
  std::string scratch;
  JsonLine line = {.number = lines_before, .offset = 0};
  for (bool ended = false; !ended;) {
    const auto block = stream.Read(kBlockBytes);
    if (!block.ok()) return TextError(path, block.status());
    digester.Add(std::string_view(**block));
    ended = (*block)->size() == 0;
    size_t searched = pending.size();
    pending += ended ? "\n" : std::string_view(**block);
    size_t begin = 0;
    for (size_t end = 0;
         (end = pending.find('\n', searched)) != std::string::npos;
         searched = begin = end + 1) {
      const std::string_view text =
          absl::StripAsciiWhitespace(absl::StripPrefix(
              std::string_view(pending).substr(begin, end - begin),
              "\xEF\xBB\xBF"));
      ++line.number;
      line.text = WithoutPythonWords(text, scratch);
      if (!text.empty()) ABSL_RETURN_IF_ERROR(visit(line));
      line.offset += end + 1 - begin;
    }
    pending.erase(0, begin);
    if (std::ssize(pending) > kMaxRowBytes) {
      return BadInput(
          "%s, row %d: is longer than the limit of %s bytes; JSON Lines has "
          "one object on each line",
          path, line.number + 1, Grouped(kMaxRowBytes));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::JsonField> SurveyLines(const Storage& storage,
                                          const v1::DataFile& file) {
  ABSL_ASSIGN_OR_RETURN(const TextStream text, OpenText(storage, file, ""));
  JsonSurvey survey;
  Digester unused;
  ABSL_RETURN_IF_ERROR(
      ForEachLine(*text, file.path(), 0, unused, [&](const JsonLine& line) {
        const absl::Status added = line.text.starts_with('{')
                                       ? survey.Add(line.text)
                                       : BadInput("is no JSON object");
        if (added.ok()) return absl::OkStatus();
        return BadInput(
            "%s, row %d: %s; JSON Lines has one object on each line, in UTF-8, "
            "as pandas writes it with to_json(orient=\"records\", lines=True)",
            file.path(), line.number, added.message());
      }));
  return survey.Fields();
}

class JsonReader final : public SchemaReader {
 public:
  JsonReader(const Storage& storage, const v1::DataFile& file,
             const v1::CsvOptions& csv)
      : SchemaReader(file, ArrowColumns(*SchemaOfJson(file.json())), csv),
        storage_(storage) {
    UndeclareMixed(file.json(), arrow_columns(), syntax());
  }

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& interrupted,
                       v1::DataFile& outlined) override {
    *outlined.mutable_json() = file().json();
    // A compressed file's text is some ten times its size.
    const int64_t piece_bytes =
        PieceBytes({options.data_set_bytes * (IsCompressed(path()) ? 10 : 1),
                    options.names_images});
    ABSL_ASSIGN_OR_RETURN(const TextStream text,
                          OpenText(storage_, file(), ""));
    v1::Piece* piece = nullptr;
    Digester unused;
    return ForEachLine(*text, path(), 0, unused, [&](const JsonLine& line) {
      if (!piece) {
        piece = outlined.add_pieces();
      } else if (line.offset - piece->begin() >= piece_bytes) {
        if (interrupted()) return absl::CancelledError();
        piece->set_end(line.offset);
        piece = outlined.add_pieces();
        piece->set_begin(line.offset);
        piece->set_rows_before(line.number - 1);
      }
      piece->set_rows(piece->rows() + 1);
      return absl::OkStatus();
    });
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override {
    const v1::Piece& piece = options.piece;
    ABSL_ASSIGN_OR_RETURN(const TextStream text,
                          OpenTextRange(storage_, file(), "", piece.begin(),
                                        piece.end(), options.interrupted));
    JsonBatchBuilder builder(file().json(), arrow_columns().Roots(wanted));
    std::vector<int64_t> numbers;
    int64_t bytes = 0;
    const auto flush = [&]() -> absl::Status {
      if (builder.rows() == 0) return absl::OkStatus();
      Batch batch = BatchOf(*builder.Finish(), wanted, 0);
      batch.SetRowNumbers(std::exchange(numbers, {}));
      bytes = 0;
      return visit(batch);
    };
    Digester digester;
    ABSL_RETURN_IF_ERROR(ForEachLine(
        *text, path(), piece.rows_before(), digester,
        [&](const JsonLine& line) -> absl::Status {
          if (!builder.Add(nlohmann::json::parse(line.text, nullptr,
                                                 /*allow_exceptions=*/false)))
            return ChangedWhileReadError(path());
          numbers.push_back(line.number);
          // A key that the row lacks takes room too.
          bytes += std::ssize(line.text) + 8 * std::ssize(columns());
          return builder.rows() < kBatchRows && bytes < 8 * kBlockBytes
                     ? absl::OkStatus()
                     : flush();
        }));
    if (options.checksum) *options.checksum = digester.Finish();
    return flush();
  }

 private:
  const Storage& storage_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenJsonLines(
    const Storage& storage, v1::DataFile file, const v1::CsvOptions& csv) {
  if (!file.has_json()) {
    ABSL_ASSIGN_OR_RETURN(*file.mutable_json(), SurveyLines(storage, file));
  }
  return std::make_unique<JsonReader>(storage, file, csv);
}

}  // namespace lockstep

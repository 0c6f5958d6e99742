// A kind of column (number, category, date, array, image, ids or text) is one
// ColumnKind. Each kind has one file in this folder, and kind_table.cc lists
// them. The code outside this folder goes through this interface, and names no
// kind.
//
// A column meets its kind in this order:
//
//   1. Detection. The first pass surveys the cells, and a kind claims the
//      column.
//   2. Statistics. A ColumnFit learns from the training rows, and writes the
//      column's part of the v1::Encoding that the model file keeps.
//   3. Encoding. A ColumnPacker turns cells into floats, in training and in
//      prediction alike.
//   4. Growth. A run that starts from a trained model may extend its encoding.
//
// Every virtual call here covers a column or a batch, never a single cell.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/packed_row.h"
#include "common/base/shape.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/column_fit.h"
#include "common/data/columns/column_packer.h"
#include "proto/scan.pb.h"

namespace lockstep {

class ColumnKind;

// One column's part of a v1::Encoding, which must outlive this view. The
// columns of an input's text are joined into one, so they count as one. Either
// its `feature` or its `text` is empty.
struct ColumnEncoding {
  const ColumnKind& kind;
  const v1::Encoding& encoding;
  const v1::Feature& feature;
  const v1::TextEncoding& text;
  int index;  // In encoding.features(). The texts come after the last.
  int input;  // Among the network's inputs.

  // If above 0, its values are ids for an embedding, and must be below this.
  int64_t id_limit() const {
    return encoding.inputs().empty() ? encoding.id_limit()
                                     : encoding.inputs(input).id_limit();
  }
};

// One column of a batch, as the survey shows it to every kind.
struct SurveyedCells {
  Batch& batch;
  int column;
  Rows rows;
  // By row of the batch. Empty if the file stores the column as timestamps.
  absl::Span<const Cell> cells;
  // Those of `rows` whose cell is a word: neither a number nor missing.
  Rows words;
};

// A column that a kind has claimed, and why.
struct Detection {
  // From the strongest reason to the weakest.
  enum Reason {
    kListed,    // The job lists the column under the kind's key.
    kDeclared,  // The file's schema says so.
    kCells,     // The cells look like it.
  };

  const v1::ColumnEvidence& evidence;
  const v1::DataSpec& spec;
  std::string_view key = "data";  // Of the column's input.
  Reason reason = kCells;
  // Whether the column only sorts a series' rows, and is no input.
  bool is_sort_key = false;
};

// A value's position in time: a whole part and a fraction. That is exact for
// 64-bit counters and for timestamps, which one double is not.
using SortKey = std::pair<int64_t, double>;

// What `check` and `inspect` show of a column.
struct ColumnDescription {
  using Value = std::variant<std::monostate, int64_t, double, std::string,
                             std::vector<int64_t>, std::vector<std::string>>;
  using Fields = std::vector<std::pair<std::string_view, Value>>;

  // How a value is encoded, such as "x / 255".
  std::string encoding;
  // What becomes of missing values. It completes "3 gaps ...".
  std::string missing;
  // If set, a long run of such columns is shown as one line with this text.
  std::string summary;
  // The kind's own fields in the JSON report. std::monostate is null.
  Fields fields;
};

// A kind has no state, so one object serves all threads. Only the pure virtual
// functions are required; the defaults suit a kind without that ability.
class ColumnKind {
 public:
  using ColumnList = google::protobuf::RepeatedPtrField<std::string>;

  struct Traits {
    // As the reports show it.
    std::string_view name;
    // Whether any cell is a valid value, so that a column which the job lists
    // under this kind needs no survey.
    bool takes_any_cell = false;
    // Whether its values can be the ids of an embedding.
    bool can_hold_ids = false;
    // Whether its values say when a row happened.
    bool is_time = false;
    // Set if it can be in data.window.order_by, and completes "ordered ...".
    std::string_view ordered;
  };

  explicit ColumnKind(Traits traits) : traits_(traits) {}
  virtual ~ColumnKind() = default;

  const Traits& traits() const { return traits_; }

  // Detection, first half: notes in `evidence` what this kind will need to know
  // of the cells. The numbers and the words are already counted there.
  virtual absl::Status Survey(const SurveyedCells& cells,
                              v1::ColumnEvidence& evidence) const;
  // Merges the fields that Survey() writes. `later` is about later rows, and
  // the result must not depend on where the rows were cut.
  virtual void MergeEvidence(const v1::ColumnEvidence& later,
                             v1::ColumnEvidence& evidence) const;

  // Detection, second half: whether the kind wants a column for that reason.
  // For kListed, it is asked only about its ListedColumns().
  virtual bool Claims(const v1::ColumnEvidence& evidence,
                      Detection::Reason reason) const = 0;
  // The input's key that asks for this kind, such as `numeric`, or null.
  virtual const ColumnList* ListedColumns(const v1::InputSpec& input) const;
  // The same for a key that names one column, which is then all that the input
  // reads.
  virtual std::optional<std::string_view> OnlyColumn(
      const v1::InputSpec& /*input*/) const {
    return std::nullopt;
  }
  // Sets the kind of a claimed `feature`, and how its cells are to be read.
  // Fails if the evidence leaves that in doubt. Adds what the user should know
  // to `notes`.
  virtual absl::Status Configure(const Detection& detection,
                                 v1::Feature& feature,
                                 std::vector<std::string>& notes) const = 0;
  // What such a column holds, for a message: "arrays".
  virtual std::string Contents(const v1::ColumnEvidence& evidence) const;

  // Statistics.
  virtual std::unique_ptr<ColumnFit> NewFit(
      const FitOptions& options) const = 0;

  // Encoding: the table's columns that it reads.
  virtual std::vector<std::string> Sources(const ColumnEncoding& column) const;
  // The floats that its packer writes for a row. They give its packed width,
  // its width as the network's input, and the way from one to the other.
  virtual std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const = 0;
  // If above 0, its packer writes those values as 8-bit pixels, and this is its
  // packed width. The column is then alone in its input.
  virtual int64_t PixelFloats(const ColumnEncoding& /*column*/) const {
    return 0;
  }
  virtual std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const = 0;
  // The network's input shape if this is its only column. Empty for a flat one.
  virtual Shape ShapeAlone(const ColumnEncoding& column) const;
  // For a kind that packs a missing value of a time series as NaN: the value of
  // each of its inputs when a whole window is missing.
  virtual std::vector<float> FillValues(const ColumnEncoding& column) const;
  // For a kind whose packer cannot tell in the first pass which values are
  // unknown: adds those among what its SaveNewValues() wrote.
  virtual absl::Status FindUnseen(const ColumnEncoding& /*column*/,
                                  const v1::ColumnSums& /*sums*/,
                                  v1::Unseen& /*unseen*/) const {
    return absl::OkStatus();
  }
  // The note on what its packer counted in `unseen`.
  virtual std::string UnseenNote(const ColumnEncoding& column,
                                 const v1::Unseen& unseen) const;
  // For a kind whose traits have `ordered`: the keys of the batch's rows, up to
  // the first row whose value is missing.
  virtual absl::StatusOr<std::vector<SortKey>> SortKeys(
      const v1::Feature& feature, Batch& batch, int column) const;

  // Whether an encoding from a file, which nobody has checked, is safe to give
  // to the other functions.
  virtual bool IsSound(const ColumnEncoding& column) const;

  // Growth: null if the column's encoding never takes in new values.
  virtual std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column, const std::string& scratch_folder) const;
  // The key under `data`, if any, with which `spec` asks for something that
  // the inherited encoding of this column does not do.
  virtual std::optional<std::string_view> ConflictingKey(
      const ColumnEncoding& column, const v1::DataSpec& spec) const;

  virtual ColumnDescription Describe(const ColumnEncoding& column,
                                     const v1::DataSpec& spec) const = 0;

 private:
  const Traits traits_;
};

// How many different numbers, and different words, a survey keeps of a column.
inline constexpr int kSurveyedValues = 16;

// Whether a column holds dates or times. Dates may be stored as strings or have
// no words in them at all, so the other kinds must ask before they claim one.
bool HoldsDates(const v1::ColumnEvidence& evidence);

}  // namespace lockstep

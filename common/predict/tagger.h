// Turns the logits of a text's tokens into its entities. A text that is too
// long for one row goes through the network in windows that overlap by half,
// and each word takes its tag from the window in which it is more central.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/data/columns/word_packer.h"
#include "common/data/tables/table_writer.h"
#include "common/model/model_outputs.h"
#include "common/nn/scores.h"

namespace lockstep {

// Serves one output of the form kTags. For each batch, call Start(), then
// Take() for the batch's own rows, then WriteWindow() and Take() until none is
// pending, and last Finish(). Not thread-safe.
class Tagger {
 public:
  // `words` packs the output's text at that `offset` of a row. It must outlive
  // the tagger, as must the output's encoding.
  Tagger(const ModelOutput& output, int index, const WordPacker& words,
         int64_t offset)
      : index_(index),
        label_(output.label()),
        meaning_(output.meaning),
        words_(words),
        offset_(offset) {}

  int output() const { return index_; }

  // Plans the windows of the rows that were last packed. Each row, as it was
  // packed, is its own first window.
  void Start();
  // The windows whose scores it has yet to take.
  int64_t pending() const { return std::ssize(windows_) - taken_; }
  // Makes `packed` the pending window `i`, from the batch's packed `rows`.
  void WriteWindow(int64_t i, absl::Span<float* const> rows,
                   absl::Span<float> packed) const;
  // Takes the scores of the next `count` windows.
  void Take(const Scores& scores, int64_t count);

  // Fills the last rows of the output's columns: the entities and, if there is
  // a second, the words.
  void Finish(absl::Span<AddedColumn> columns) const;

 private:
  struct Window {
    int row = 0;
    int first = 0;  // Its first word.
    // The words that take their tags from it.
    int begin = 0;
    int end = 0;
  };
  // An entry for each word of a row.
  struct RowTags {
    std::vector<int> tags;
    std::vector<float> probabilities;
  };

  std::vector<Window> WindowsOf(int row) const;

  const int index_;
  const v1::Label& label_;
  const OutputMeaning meaning_;
  const WordPacker& words_;
  const int64_t offset_;
  std::vector<Window> windows_;
  int64_t taken_ = 0;
  std::vector<RowTags> rows_;
};

}  // namespace lockstep

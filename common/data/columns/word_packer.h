// Packs a text whose words each have a tag. It tokenizes word by word, and
// remembers each word's first token: that is where training puts the word's
// tag, and where prediction reads it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/columns/column_kind.h"
#include "common/data/tokenizers/word_spans.h"

namespace lockstep {

// The words of one cell.
struct WordRow {
  int size() const { return static_cast<int>(words.size()); }

  // As it was written, or else a list's words with a space between them.
  std::string text;
  std::vector<WordSpan> words;
  // The tokens of all the words, and where those of each word start, and end.
  // Every word has at least one.
  std::vector<int> ids;
  std::vector<int> starts;
};

// Reads the `text` and the `words` of those rows. If they are `labelled`, a
// cell that is no list has white space between its words, so that they pair up
// with its tags. Otherwise it is running text.
absl::StatusOr<std::vector<WordRow>> ReadWords(const Batch& batch, int column,
                                               Rows rows, bool labelled);

// For UnseenNote(), on the words that did not fit in their rows.
std::string CutWordsNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen);

// A kind of text supplies the tokens and the layout of a row.
class WordPacker : public ColumnPacker {
 public:
  // Gives each row as many of its first words as fit.
  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& interrupted,
                    v1::Unseen& unseen) override;

  // One for each of the rows that were last packed.
  absl::Span<const WordRow> rows() const { return rows_; }
  // How many of the words' tokens a packed row holds, once one has been packed.
  int room() const { return frame_.room; }

  // These three are about a packed row that starts at the word `first`. It has
  // the words before End().
  int End(const WordRow& row, int first) const;
  // The step of the network's output that belongs to `word`.
  int StepOf(const WordRow& row, int first, int word) const {
    return frame_.first_step + row.starts[word] - row.starts[first];
  }
  void Write(const WordRow& row, int first, float* packed) const;

 protected:
  // Where a packed row has the words' tokens.
  struct Frame {
    int first_step = 0;  // The special tokens before them.
    int room = 1;
    int unknown_id = 0;  // For a word without any token.
  };

 private:
  // It is called once, before the other two.
  virtual absl::StatusOr<Frame> Open() = 0;
  virtual void AppendIds(std::string_view word,
                         std::vector<int>& ids) const = 0;
  // There are at most room() of them.
  virtual void WriteIds(absl::Span<const int> ids, float* packed) const = 0;

  Frame frame_;
  bool is_open_ = false;
  std::vector<WordRow> rows_;
};

}  // namespace lockstep

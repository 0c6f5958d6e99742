// The vocabulary that a job learns from its own texts, when it has no
// pretrained encoder. WordCounts builds it in the first pass, and Vocabulary
// applies it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The ids that come before the first word: 0 for padding, and 1 for any word
// that is not in the vocabulary.
inline constexpr int kReservedIds = 2;
inline constexpr int kUnknownId = 1;

// The TextEncoding.words_version of new vocabularies.
inline constexpr int kWordsVersion = 2;

// Counts the words of the training rows. Workers count their shares and one
// merges them, to the same result in any order. Not thread-safe.
class WordCounts {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::ValueCount>;

  // Counts the first `length` words of one row's text, which are all that the
  // network would read.
  void Add(std::string_view text, int length);
  // The counts in the form that Merge() takes. A word's entry counts the rows
  // that have it. If it is repeated within rows, a second entry, with a space
  // before the word, counts the repeats.
  List Counts() const;
  // Fails once there are more than kMaxWords different words. Here and below,
  // `key` is that of the text's input, for messages.
  absl::Status Merge(std::string_view key, const List& counts);
  // Writes the vocabulary into `encoding`. It has the most frequent of the
  // words that are in at least `min_rows` rows, and ties go by the words'
  // bytes.
  absl::Status Finish(std::string_view key, const v1::TextOptions& options,
                      v1::TextEncoding& encoding) const;

 private:
  struct Count {
    int64_t rows = 0;
    int64_t repeats = 0;
    int64_t last_row = 0;
  };

  absl::flat_hash_map<std::string, Count> counts_;
  int64_t rows_ = 0;
};

// Turns a text into ids. Thread-safe. The encoding must outlive it.
class Vocabulary {
 public:
  explicit Vocabulary(const v1::TextEncoding& encoding);

  // Fills all of `ids`: it cuts a long text, and pads a short one at its end.
  void Encode(std::string_view text, absl::Span<float> ids) const;
  // Appends those of all the text's words.
  void Append(std::string_view text, std::vector<int>& ids) const;

 private:
  // Stops once `visit` returns false.
  template <typename Visit>
  void ForEachId(std::string_view text, Visit visit) const;

  int version_;
  absl::flat_hash_map<std::string_view, int> ids_;
};

}  // namespace lockstep

#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The ids before a learned vocabulary's first word: padding, and any other
// word.
inline constexpr int kReservedIds = 2;

// The TextEncoding.words_version of new vocabularies.
inline constexpr int kWordsVersion = 2;

// Counts the words of the training rows, as far as the network would read them.
class WordCounts {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::ValueCount>;

  void Add(std::string_view text, int length);
  // The rows that have each word and, under the word with a space before it,
  // its further occurrences in those rows.
  List Counts() const;
  absl::Status Merge(const List& counts);
  // Of the words in at least `min_rows` rows, keeps the most frequent, and
  // among equals the least.
  absl::Status Finish(const v1::TextOptions& options,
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

// Turns a text into ids. The encoding must outlive it.
class Vocabulary {
 public:
  explicit Vocabulary(const v1::TextEncoding& encoding);

  // Cuts a long text, and fills a short one up at its end.
  void Encode(std::string_view text, absl::Span<float> ids) const;

 private:
  int version_;
  absl::flat_hash_map<std::string_view, int> ids_;
};

}  // namespace lockstep

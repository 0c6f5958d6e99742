// The columns of data.text, joined into one text for each row. It gives the
// network the ids of the text's words, from a vocabulary that the first pass
// learns, or else a pretrained encoder's vector. A job has at most one text,
// which it must name, and v1::Encoding stores it beside the features.
#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/column_kind.h"
#include "common/data/tokenizers/vocabulary.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// Each row's texts, with a space between those that are there.
absl::StatusOr<std::vector<std::string>> JoinTexts(
    Batch& batch, absl::Span<const int> columns, Rows rows) {
  std::vector<std::string> joined(rows.size());
  for (const int column : columns) {
    ABSL_ASSIGN_OR_RETURN(const auto texts, batch.Texts(column));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!joined[i].empty() && !texts[rows[i]].empty()) joined[i] += ' ';
      joined[i] += texts[rows[i]];
    }
  }
  return joined;
}

int64_t TextWidth(const v1::TextEncoding& text) {
  return text.has_encoder() ? text.encoder().width() : text.length();
}

class TextFit final : public ColumnFit {
 public:
  explicit TextFit(const v1::TextOptions& options) : options_(options) {}

  std::vector<std::string> Sources() const override {
    return {options_.columns().begin(), options_.columns().end()};
  }

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    std::vector<int> columns(options_.columns_size());
    std::iota(columns.begin(), columns.end(), column);
    // An encoder learns nothing here, but its columns must still hold text.
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                          JoinTexts(batch, columns, rows.first(training)));
    if (options_.has_encoder()) return absl::OkStatus();
    for (const std::string& text : texts) words_.Add(text, options_.length());
    return absl::OkStatus();
  }

  void Save(v1::ScanResult& result) const override {
    *result.mutable_words() = words_.Counts();
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    return words_.Merge(result.words());
  }

  // A text without words is an error of Finish(), and is never left out.
  bool empty() const override { return false; }

  absl::Status Finish(const FitTotals& totals, v1::Encoding& encoding,
                      std::vector<std::string>& /*notes*/) const override {
    v1::TextEncoding& text = *encoding.mutable_text();
    *text.mutable_columns() = options_.columns();
    if (!options_.has_encoder()) return words_.Finish(options_, text);
    *text.mutable_encoder() = totals.encoder;
    return absl::OkStatus();
  }

 private:
  const v1::TextOptions& options_;
  WordCounts words_;
};

class TextPacker final : public ColumnPacker {
 public:
  explicit TextPacker(const v1::TextEncoding& text)
      : text_(text), vocabulary_(text) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& interrupted,
                    v1::ValueCount& /*unseen*/) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                          JoinTexts(target.batch, target.columns, target.rows));
    if (text_.has_encoder()) {
      if (options.vectors == nullptr) return absl::OkStatus();
      CHECK_EQ(target.offset, 0) << "the text starts a packed row";
      return options.vectors->Encode(texts, target.packed, interrupted);
    }
    for (size_t i = 0; i < texts.size(); ++i) {
      vocabulary_.Encode(texts[i],
                         absl::MakeSpan(target.At(i), text_.length()));
      if (options.counts_new_values) words_.Add(texts[i], text_.length());
    }
    return absl::OkStatus();
  }

  // It saves the known words too, so that the new ones can be ranked as a fresh
  // vocabulary would rank them.
  void SaveNewValues(v1::ScanResult& result) const override {
    *result.mutable_words() = words_.Counts();
  }

 private:
  const v1::TextEncoding& text_;
  const Vocabulary vocabulary_;
  WordCounts words_;
};

// Appends the words that a fresh vocabulary would have, while there is room.
class VocabularyGrowth final : public ColumnGrowth {
 public:
  absl::Status Merge(const v1::ScanResult& result) override {
    return words_.Merge(result.words());
  }

  absl::Status Finish(const GrowthLimits& limits, v1::Encoding& encoding,
                      std::vector<std::string>& notes) const override {
    v1::TextEncoding fresh;
    // Rows that give no vocabulary of their own simply add no word.
    if (!words_.Finish(limits.spec.text(), fresh).ok()) return absl::OkStatus();
    v1::TextEncoding& text = *encoding.mutable_text();
    const absl::flat_hash_set<std::string> known(text.vocabulary().begin(),
                                                 text.vocabulary().end());
    std::vector<std::string> lacking;
    for (const std::string& word : fresh.vocabulary()) {
      if (!known.contains(word)) lacking.push_back(word);
    }
    const int64_t ids = std::min<int64_t>(limits.spec.text().vocabulary(),
                                          limits.word_ids.value_or(INT64_MAX));
    const int64_t added = std::clamp<int64_t>(
        ids - kReservedIds - text.vocabulary_size(), 0, std::ssize(lacking));
    text.mutable_vocabulary()->Add(lacking.begin(), lacking.begin() + added);
    if (added > 0) {
      notes.push_back(absl::StrFormat(
          "the vocabulary of the init_from model gains %s, such as %s",
          Counted(added, "new word"), Quoted(lacking[0])));
    }
    if (added < std::ssize(lacking)) {
      notes.push_back(absl::StrFormat(
          "the vocabulary of the init_from model is full, and leaves %s "
          "unknown, such as %s; %s",
          Counted(lacking.size() - added, "new word"), Quoted(lacking[added]),
          limits.word_ids ? "model[0].embedding.input_dim is its limit"
                          : "raise data.text.vocabulary"));
    }
    return absl::OkStatus();
  }

 private:
  WordCounts words_;
};

class TextColumnKind final : public ColumnKind {
 public:
  TextColumnKind() : ColumnKind({.name = "text"}) {}

  // Free text is never detected: the columns of data.text are no features.
  bool Claims(const v1::ColumnEvidence& /*evidence*/,
              Detection::Reason /*reason*/) const override {
    return false;
  }

  absl::Status Configure(const Detection& /*detection*/,
                         v1::Feature& /*feature*/,
                         std::vector<std::string>& /*notes*/) const override {
    LOG(FATAL) << "the text claims no column";
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<TextFit>(options.config.spec.text());
  }

  std::vector<std::string> Sources(
      const ColumnEncoding& column) const override {
    const auto& columns = column.encoding.text().columns();
    return {columns.begin(), columns.end()};
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.plain = TextWidth(column.encoding.text())}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<TextPacker>(column.encoding.text());
  }

  bool IsSound(const ColumnEncoding& column) const override {
    return TextWidth(column.encoding.text()) >= 1 &&
           !column.encoding.has_window();
  }

  std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column) const override {
    if (column.encoding.text().has_encoder()) return nullptr;
    return std::make_unique<VocabularyGrowth>();
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    return {.encoding = column.encoding.text().has_encoder()
                            ? "through the encoder"
                            : "ids of words"};
  }
};

}  // namespace

const ColumnKind& TextKind() {
  static const ColumnKind& kind = *new TextColumnKind;
  return kind;
}

}  // namespace lockstep

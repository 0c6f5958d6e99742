// The columns of an input's `text`, joined into one text for each row. It gives
// the network the ids of the text's words, from a vocabulary that the first
// pass learns, or else a pretrained encoder's vector. An input has at most one
// text, which the job must name, and v1::Encoding stores it beside the
// features.
#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/joined_texts.h"
#include "common/data/columns/word_packer.h"
#include "common/data/spec/texts.h"
#include "common/data/tokenizers/vocabulary.h"

namespace lockstep {
namespace {

int64_t TextWidth(const v1::TextEncoding& text) {
  return text.has_encoder() ? text.encoder().width() : text.length();
}

class TextFit final : public ColumnFit {
 public:
  explicit TextFit(const FitOptions& fit)
      : fit_(fit),
        input_(fit.config.inputs[fit.input]),
        options_(input_.spec.text()) {}

  std::vector<std::string> Sources() const override {
    return {options_.columns().begin(), options_.columns().end()};
  }

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    if (input_.tagged) {
      ABSL_ASSIGN_OR_RETURN(
          const std::vector<WordRow> lists,
          ReadWords(batch, column, rows.first(training), /*labelled=*/true));
      for (const WordRow& row : lists) words_.Add(row.text, options_.length());
      return absl::OkStatus();
    }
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
    *result.add_sums()->mutable_categories() = words_.Counts();
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    if (fit_.owner) return absl::OkStatus();
    for (const int index : fit_.sharers) {
      ABSL_RETURN_IF_ERROR(
          words_.Merge(input_.key, result.sums(index).categories()));
    }
    return words_.Merge(input_.key, result.sums(fit_.index).categories());
  }

  // A text without words is an error of Finish(), and is never left out.
  bool empty() const override { return false; }

  absl::Status Finish(const FitTotals& totals, v1::Encoding& encoding,
                      std::vector<std::string>& /*notes*/) const override {
    v1::TextEncoding text;
    if (options_.has_encoder()) {
      *text.mutable_encoder() = totals.encoder;
    } else if (fit_.owner) {
      for (const v1::TextEncoding* const earlier : TextsOf(encoding)) {
        if (earlier->input() == input_.vocabulary_owner) text = *earlier;
      }
      text.set_shares_with(input_.vocabulary_owner);
      text.set_length(options_.length());
    } else {
      ABSL_RETURN_IF_ERROR(words_.Finish(input_.key, options_, text));
    }
    *text.mutable_columns() = options_.columns();
    if (fit_.input > 0) text.set_input(fit_.input);
    *(encoding.has_text() ? encoding.add_more_texts()
                          : encoding.mutable_text()) = std::move(text);
    return absl::OkStatus();
  }

 private:
  const FitOptions fit_;
  const InputConfig& input_;
  const v1::TextOptions& options_;
  WordCounts words_;
};

class TextPacker final : public ColumnPacker {
 public:
  explicit TextPacker(const ColumnEncoding& column)
      : text_(column.text), index_(column.index), vocabulary_(text_) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& interrupted,
                    v1::Unseen& /*unseen*/) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                          JoinTexts(target.batch, target.columns, target.rows));
    if (text_.has_encoder()) {
      if (options.vectors == nullptr) return absl::OkStatus();
      std::vector<float*> vectors(texts.size());
      for (size_t i = 0; i < texts.size(); ++i) vectors[i] = target.At(i);
      return options.vectors->Encode(texts, vectors, interrupted);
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
    *result.mutable_sums(index_)->mutable_categories() = words_.Counts();
  }

 private:
  const v1::TextEncoding& text_;
  const int index_;
  const Vocabulary vocabulary_;
  WordCounts words_;
};

// The same for a text whose words have tags.
class VocabularyWordPacker final : public WordPacker {
 public:
  explicit VocabularyWordPacker(const ColumnEncoding& column)
      : length_(column.text.length()),
        index_(column.index),
        vocabulary_(column.text) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& interrupted,
                    v1::Unseen& unseen) override {
    ABSL_RETURN_IF_ERROR(
        WordPacker::Pack(target, options, interrupted, unseen));
    if (!options.counts_new_values) return absl::OkStatus();
    for (const WordRow& row : rows()) words_.Add(row.text, room());
    return absl::OkStatus();
  }

  void SaveNewValues(v1::ScanResult& result) const override {
    *result.mutable_sums(index_)->mutable_categories() = words_.Counts();
  }

 private:
  absl::StatusOr<Frame> Open() override {
    return Frame{.room = length_, .unknown_id = kUnknownId};
  }

  void AppendIds(std::string_view word, std::vector<int>& ids) const override {
    vocabulary_.Append(word, ids);
  }

  void WriteIds(absl::Span<const int> ids, float* packed) const override {
    std::fill(std::ranges::copy(ids, packed).out, packed + room(), 0.0F);
  }

  const int length_;
  const int index_;
  const Vocabulary vocabulary_;
  WordCounts words_;
};

// Appends the words that a fresh vocabulary would have, while there is room. It
// does so for all the texts that share the column's vocabulary.
class VocabularyGrowth final : public ColumnGrowth {
 public:
  explicit VocabularyGrowth(const ColumnEncoding& column)
      : features_(column.encoding.features_size()),
        key_(column.encoding.inputs().empty()
                 ? "data"
                 : "data.inputs." +
                       column.encoding.inputs(column.input).name()) {
    const std::vector<const v1::TextEncoding*> all = TextsOf(column.encoding);
    for (int i = 0; i < std::ssize(all); ++i) {
      if (all[i] == &column.text ||
          (all[i]->has_shares_with() && all[i]->shares_with() == column.input))
        texts_.push_back(i);
    }
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    for (const int text : texts_) {
      if (features_ + text >= result.sums_size()) break;
      ABSL_RETURN_IF_ERROR(
          words_.Merge(key_, result.sums(features_ + text).categories()));
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const GrowthLimits& limits, v1::Encoding& encoding,
                      std::vector<std::string>& notes) const override {
    const InputConfig& input = limits.input;
    v1::TextEncoding fresh;
    // Rows that give no vocabulary of their own simply add no word.
    if (!words_.Finish(key_, input.spec.text(), fresh).ok())
      return absl::OkStatus();
    const std::vector<v1::TextEncoding*> all = MutableTextsOf(encoding);
    const auto& vocabulary = all[texts_[0]]->vocabulary();
    const absl::flat_hash_set<std::string> known(vocabulary.begin(),
                                                 vocabulary.end());
    std::vector<std::string> lacking;
    for (const std::string& word : fresh.vocabulary()) {
      if (!known.contains(word)) lacking.push_back(word);
    }
    int64_t ids = input.spec.text().vocabulary();
    if (input.input_dim > 0) ids = std::min(ids, input.input_dim);
    const int64_t added = std::clamp<int64_t>(
        ids - kReservedIds - vocabulary.size(), 0, std::ssize(lacking));
    for (const int text : texts_) {
      all[text]->mutable_vocabulary()->Add(lacking.begin(),
                                           lacking.begin() + added);
    }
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
          input.input_dim > 0
              ? input.embedding_key + ".embedding.input_dim is its limit"
              : "raise " + key_ + ".text.vocabulary"));
    }
    return absl::OkStatus();
  }

 private:
  const int features_;
  const std::string key_;
  std::vector<int> texts_;  // Among TextsOf().
  WordCounts words_;
};

class TextColumnKind final : public JoinedTextKind {
 public:
  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<TextFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.plain = TextWidth(column.text)}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    if (column.text.tagged())
      return std::make_unique<VocabularyWordPacker>(column);
    return std::make_unique<TextPacker>(column);
  }

  std::string UnseenNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) const override {
    return CutWordsNote(column, unseen);
  }

  bool IsSound(const ColumnEncoding& column) const override {
    return TextWidth(column.text) >= 1 && !column.encoding.has_window() &&
           (!column.text.has_encoder() ||
            column.text.encoder().width() ==
                EncoderOf(column.encoding)->width());
  }

  std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column,
      const std::string& /*scratch_folder*/) const override {
    if (column.text.has_encoder() || column.text.has_shares_with())
      return nullptr;
    return std::make_unique<VocabularyGrowth>(column);
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    return {.encoding = column.text.has_encoder() ? "through the encoder"
                                                  : "ids of words"};
  }
};

}  // namespace

const ColumnKind& TextKind() {
  static const ColumnKind& kind = *new TextColumnKind;
  return kind;
}

}  // namespace lockstep

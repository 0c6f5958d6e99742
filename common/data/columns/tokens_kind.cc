// An input's `text` that a `pretrained` layer reads. It gives the network the
// ids of the model's own tokens, as common/base/token_row.h lays them out, and
// learns nothing from the rows. text_kind.cc has the other texts.
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/base/token_row.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/joined_texts.h"
#include "common/data/columns/word_packer.h"
#include "common/data/spec/texts.h"
#include "common/data/tokenizers/tokenizer.h"

namespace lockstep {
namespace {

class TokensFit final : public ColumnFit {
 public:
  explicit TokensFit(const FitOptions& fit)
      : input_(fit.input),
        tagged_(fit.config.inputs[input_].tagged),
        options_(fit.config.inputs[input_].spec.text()) {}

  std::vector<std::string> Sources() const override {
    return ColumnsOfText(options_);
  }

  // The columns must hold text.
  absl::Status Add(Batch& batch, int column, Rows /*rows*/,
                   int /*training*/) override {
    if (tagged_)
      return ReadWords(batch, column, {}, /*labelled=*/true).status();
    for (int i = 0; i < options_.columns_size() + options_.pair_size(); ++i)
      ABSL_RETURN_IF_ERROR(batch.Texts(column + i).status());
    return absl::OkStatus();
  }

  void Save(v1::ScanResult& result) const override { result.add_sums(); }
  absl::Status Merge(const v1::ScanResult& /*result*/) override {
    return absl::OkStatus();
  }
  bool empty() const override { return false; }

  absl::Status Finish(const FitTotals& totals, v1::Encoding& encoding,
                      std::vector<std::string>& /*notes*/) const override {
    v1::TextEncoding& text = *(encoding.has_text() ? encoding.add_more_texts()
                                                   : encoding.mutable_text());
    *text.mutable_pretrained() = totals.PretrainedOf(input_).text();
    *text.mutable_columns() = options_.columns();
    *text.mutable_pair() = options_.pair();
    if (input_ > 0) text.set_input(input_);
    return absl::OkStatus();
  }

 private:
  const int input_;
  const bool tagged_;
  const v1::TextOptions& options_;
};

absl::StatusOr<std::shared_ptr<const Tokenizer>> TokenizerOf(
    const v1::Encoder& model) {
  const v1::Tokenizer& settings = model.tokenizer();
  ABSL_ASSIGN_OR_RETURN(
      auto tokenizer, Tokenizer::Open(settings, settings.vocabulary()),
      _.SetPrepend() << "cannot use " << Printable(model.name()) << ": ");
  return tokenizer;
}

class TokensPacker final : public ColumnPacker {
 public:
  explicit TokensPacker(const v1::TextEncoding& text)
      : text_(text), model_(text.pretrained()) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& /*options*/,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& /*unseen*/) override {
    if (!tokenizer_) {
      ABSL_ASSIGN_OR_RETURN(tokenizer_, TokenizerOf(model_));
    }
    const size_t own = text_.columns_size();
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<std::string> firsts,
        JoinTexts(target.batch, target.columns.first(own), target.rows));
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<std::string> seconds,
        JoinTexts(target.batch, target.columns.subspan(own), target.rows));
    const TokenRow row = {model_.tokenizer().length()};
    for (size_t i = 0; i < firsts.size(); ++i) {
      const std::string first = model_.prefix() + firsts[i];
      const Tokens tokens = text_.pair().empty()
                                ? tokenizer_->Encode(first)
                                : tokenizer_->Encode(first, seconds[i]);
      row.Write(tokens.ids, tokens.first_type, target.At(i));
    }
    return absl::OkStatus();
  }

 private:
  const v1::TextEncoding& text_;
  const v1::Encoder& model_;
  std::shared_ptr<const Tokenizer> tokenizer_;
};

// The same for a text whose words have tags.
class TokensWordPacker final : public WordPacker {
 public:
  explicit TokensWordPacker(const v1::Encoder& model)
      : model_(model), settings_(model.tokenizer()) {}

 private:
  absl::StatusOr<Frame> Open() override {
    ABSL_ASSIGN_OR_RETURN(tokenizer_, TokenizerOf(model_));
    opening_ = {settings_.first_id()};
    tokenizer_->Append(model_.prefix(), SIZE_MAX, opening_);
    const int before = static_cast<int>(opening_.size());
    if (const int room = settings_.length() - before - 1; room > 0)
      return Frame{before, room, settings_.unknown_id()};
    return BadInput("the prefix %s leaves no room for words; raise text.length",
                    Quoted(model_.prefix()));
  }

  void AppendIds(std::string_view word, std::vector<int>& ids) const override {
    tokenizer_->Append(word, ids.size() + room(), ids);
  }

  void WriteIds(absl::Span<const int> ids, float* packed) const override {
    std::vector<int> all = opening_;
    all.insert(all.end(), ids.begin(), ids.end());
    all.push_back(settings_.last_id());
    TokenRow{settings_.length()}.Write(all, std::ssize(all), packed);
  }

  const v1::Encoder& model_;
  const v1::Tokenizer& settings_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::vector<int> opening_;  // The tokens before the words.
};

class TokensColumnKind final : public JoinedTextKind {
 public:
  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<TokensFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {
        {.plain =
             TokenRow{column.text.pretrained().tokenizer().length()}.width()}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    if (column.text.tagged())
      return std::make_unique<TokensWordPacker>(column.text.pretrained());
    return std::make_unique<TokensPacker>(column.text);
  }

  std::string UnseenNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) const override {
    return CutWordsNote(column, unseen);
  }

  bool IsSound(const ColumnEncoding& column) const override {
    const v1::TextEncoding& text = column.text;
    const v1::Tokenizer& tokenizer = text.pretrained().tokenizer();
    return !column.encoding.has_window() && !text.has_encoder() &&
           !text.has_length() && tokenizer.separators() <= 2 &&
           tokenizer.length() >=
               (text.pair().empty() ? 3 : ShortestPair(tokenizer));
  }

  ColumnDescription Describe(const ColumnEncoding& /*column*/,
                             const v1::DataSpec& /*spec*/) const override {
    return {.encoding = "ids of tokens"};
  }
};

}  // namespace

const ColumnKind& TokensKind() {
  static const ColumnKind& kind = *new TokensColumnKind;
  return kind;
}

}  // namespace lockstep

// An input's `text` that a `pretrained` layer reads. It gives the network the
// ids of the model's own tokens, as common/base/token_row.h lays them out, and
// learns nothing from the rows. text_kind.cc has the other texts.
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/base/token_row.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/joined_texts.h"
#include "common/data/spec/texts.h"
#include "common/data/tokenizers/tokenizer.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

class TokensFit final : public ColumnFit {
 public:
  explicit TokensFit(const FitOptions& fit)
      : input_(fit.input), options_(fit.config.inputs[input_].spec.text()) {}

  std::vector<std::string> Sources() const override {
    return ColumnsOfText(options_);
  }

  // The columns must hold text.
  absl::Status Add(Batch& batch, int column, Rows /*rows*/,
                   int /*training*/) override {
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
  const v1::TextOptions& options_;
};

class TokensPacker final : public ColumnPacker {
 public:
  explicit TokensPacker(const v1::TextEncoding& text)
      : text_(text), model_(text.pretrained()) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& /*options*/,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& /*unseen*/) override {
    ABSL_RETURN_IF_ERROR(OpenTokenizer());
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
  absl::Status OpenTokenizer() {
    if (tokenizer_) return absl::OkStatus();
    const v1::Tokenizer& settings = model_.tokenizer();
    ABSL_ASSIGN_OR_RETURN(
        tokenizer_, Tokenizer::Open(settings, settings.vocabulary()),
        _.SetPrepend() << "cannot use " << Printable(model_.name()) << ": ");
    return absl::OkStatus();
  }

  const v1::TextEncoding& text_;
  const v1::Encoder& model_;
  std::shared_ptr<const Tokenizer> tokenizer_;
};

class TokensColumnKind final : public ColumnKind {
 public:
  TokensColumnKind() : ColumnKind({.name = "text"}) {}

  bool Claims(const v1::ColumnEvidence& /*evidence*/,
              Detection::Reason /*reason*/) const override {
    return false;
  }

  absl::Status Configure(const Detection& /*detection*/,
                         v1::Feature& /*feature*/,
                         std::vector<std::string>& /*notes*/) const override {
    LOG(FATAL) << "tokens claim no column";
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<TokensFit>(options);
  }

  std::vector<std::string> Sources(
      const ColumnEncoding& column) const override {
    return ColumnsOfText(column.text);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {
        {.plain =
             TokenRow{column.text.pretrained().tokenizer().length()}.width()}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<TokensPacker>(column.text);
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

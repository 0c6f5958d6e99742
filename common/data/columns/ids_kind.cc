// A column under `ids`. It gives the network the number of a row in an
// embedding's table, or a bag of such numbers. The row comes from a vocabulary
// that the first pass learns, or else from a hash.
#include <algorithm>
#include <optional>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/id_floats.h"
#include "common/base/messages.h"
#include "common/data/batch/id_cells.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/id_vocabulary.h"
#include "common/data/paths/limits.h"
#include "common/data/spec/vocabularies.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// Words GrowVocabulary()'s refusal for the user.
absl::Status ExplainLimit(const absl::Status& status, const InputConfig& input,
                          const std::string& column) {
  if (!absl::IsOutOfRange(status)) return status;
  return BadInput(
      "%s.ids: the column %s has over %s different ids or %s bytes of them, "
      "the limit for a vocabulary; raise min_rows, or start afresh with "
      "hash_buckets, such as {columns: [%s], hash_buckets: 1000000}",
      input.key, Quoted(column), Grouped(kMaxIds), Grouped(kMaxIdBytes),
      Printable(column));
}

class IdsFit final : public FeatureFit {
 public:
  explicit IdsFit(const FitOptions& options)
      : FeatureFit(options), counts_(options.config.scratch_folder) {}

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    ABSL_RETURN_IF_ERROR(cells_.Read(batch, column, asked().separator()));
    const bool bags = cells_.are_lists() || asked().has_separator();
    for (int i = 0; i < std::ssize(rows); ++i) {
      const absl::Span<const std::string_view> ids = cells_.Of(rows[i]);
      if (std::ssize(ids) > kMaxBag) {
        return BadInput(
            "%s: has %s ids, over the limit of %s in a cell; keep fewer",
            batch.Place(rows[i], column), Grouped(ids.size()),
            Grouped(kMaxBag));
      }
      if (bags) bag_ = std::max<int>(bag_, ids.size());
      if (i >= training || ids.empty()) continue;
      CountValues(1);
      if (!asked().has_hash_buckets())
        ABSL_RETURN_IF_ERROR(counts_.AddRow(ids));
    }
    return absl::OkStatus();
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    ABSL_RETURN_IF_ERROR(FeatureFit::Merge(result));
    for (const int index : options().sharers)
      ABSL_RETURN_IF_ERROR(counts_.Merge(result.sums(index)));
    return absl::OkStatus();
  }

 private:
  const v1::IdOptions& asked() const { return input().spec.ids(); }

  void SaveSums(v1::ColumnSums& sums) const override {
    counts_.Save(sums);
    sums.set_bag(bag_);
  }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    bag_ = std::max(bag_, sums.bag());
    return options().owner ? absl::OkStatus() : counts_.Merge(sums);
  }

  absl::Status FinishFeature(const FitTotals& totals, v1::Feature& feature,
                             std::vector<std::string>& notes) const override {
    v1::Ids& ids = *feature.mutable_ids();
    if (bag_ > 0) ids.set_bag(bag_);
    ids.set_unknown_rows(feature.missing_rows());
    ids.set_unknown_ids(feature.missing_rows());
    if (asked().has_separator()) ids.set_separator(asked().separator());
    if (asked().has_hash_buckets()) {
      ids.set_hash_buckets(asked().hash_buckets());
      return absl::OkStatus();
    }
    if (options().owner) {
      // Where inputs have names no column is left out, so the index holds.
      ids.set_values_of(*options().owner);
      return absl::OkStatus();
    }
    const absl::StatusOr<VocabularyGrowth> growth =
        GrowVocabulary(counts_, asked().min_rows(), *ids.mutable_vocabulary());
    ABSL_RETURN_IF_ERROR(
        ExplainLimit(growth.status(), input(), feature.column()));
    if (growth->left_out > 0) {
      ids.set_rare_values(growth->left_out);
      ids.set_rare_rows(growth->left_out_rows);
      ids.set_unknown_rows(ids.unknown_rows() + ids.rare_rows());
      ids.set_unknown_ids(ids.unknown_ids() + ids.rare_values());
    }
    const int64_t unique = growth->added_once;
    // About as large a share of any new rows will have an unseen id.
    if (bag_ == 0 && options().sharers.empty() &&
        2 * unique > totals.training_rows) {
      notes.push_back(absl::StrFormat(
          "column %s: %s of %s have an id that no other has, so most new rows "
          "will get the one vector for unknown ids; raise "
          "%s.ids.min_rows, or leave the column out",
          Quoted(feature.column()), Grouped(unique),
          Counted(totals.training_rows, "training row"), input().key));
    }
    if (growth->added > 0) return absl::OkStatus();
    return BadInput(
        "%s.ids.min_rows: no id of the column %s is in %s or more, so all "
        "would count as rare; lower that, or leave the column out",
        input().key, Quoted(feature.column()),
        Counted(asked().min_rows(), "training row"));
  }

  IdCells cells_;
  IdCounts counts_;
  int bag_ = 0;
};

// In the first pass it has no vocabulary, which only the leader holds. It then
// counts the ids for the leader to look up, and its floats mean nothing.
class IdsPacker final : public ColumnPacker {
 public:
  explicit IdsPacker(const ColumnEncoding& column)
      : ids_(column.feature.ids()),
        owner_(IdVocabulary(column.encoding, column.index)),
        index_(column.index) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& unseen) override {
    if (!counts_ && owner_.has_vocabulary() &&
        !IsAttached(owner_.vocabulary())) {
      CHECK(!options.scratch_folder.empty()) << "the vocabulary is missing";
      counts_.emplace(options.scratch_folder);
    }
    const IdIndex known(owner_.vocabulary(), options.checks);
    const uint64_t buckets = owner_.hash_buckets();
    ABSL_RETURN_IF_ERROR(
        cells_.Read(target.batch, target.column(), ids_.separator()));
    const size_t room = std::max(ids_.bag(), 1);
    for (size_t i = 0; i < target.rows.size(); ++i) {
      const absl::Span<const std::string_view> ids = cells_.Of(target.rows[i]);
      float* const packed = target.At(i);
      std::fill_n(packed, room, -1.0F);
      if (ids.empty()) {
        ++missing_;
        // "NA" is an id to a model that learned it as one from a typed file.
        packed[0] = FloatOfId(ids_.first() +
                              known.Find(cells_.MissingWord(target.rows[i])));
      }
      if (ids.size() > room) unseen.set_cut_rows(unseen.cut_rows() + 1);
      longest_ = std::max(longest_, std::min<int>(ids.size(), kMaxBag));
      if (counts_) {
        ABSL_RETURN_IF_ERROR(counts_->AddRow(ids));
        continue;
      }
      bool all_known = true;
      for (size_t at = 0; at < ids.size(); ++at) {
        // From the column's first row, which is for unknown ids.
        const int64_t slot =
            buckets > 0 ? 1 + Checksum(ids[at]) % buckets : known.Find(ids[at]);
        if (at < room) packed[at] = FloatOfId(ids_.first() + slot);
        if (slot > 0 || !std::exchange(all_known, false)) continue;
        if (unseen.count() == 0) unseen.set_value(ids[at]);
        unseen.set_count(unseen.count() + 1);
      }
    }
    return absl::OkStatus();
  }

  void SaveNewValues(v1::ScanResult& result) const override {
    if (counts_) counts_->Save(*result.mutable_sums(index_));
    result.mutable_sums(index_)->set_bag(longest_);
    result.mutable_sums(index_)->set_missing_ids(missing_);
  }

 private:
  const v1::Ids& ids_;
  const v1::Ids& owner_;
  const int index_;
  IdCells cells_;
  std::optional<IdCounts> counts_;
  int64_t missing_ = 0;
  int longest_ = 0;
};

// Makes room for longer bags. If the column has the vocabulary, it also appends
// the new ids of all the columns that share it.
class IdsGrowth final : public ColumnGrowth {
 public:
  IdsGrowth(const ColumnEncoding& column, const std::string& scratch_folder)
      : index_(column.index),
        before_(column.feature.ids().vocabulary()),
        found_(scratch_folder) {
    for (int i = index_; i < column.encoding.features_size(); ++i) {
      if (&IdVocabulary(column.encoding, i) == &column.feature.ids())
        features_.push_back(i);
    }
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    if (index_ < result.sums_size()) {
      longest_ = std::max(longest_, result.sums(index_).bag());
      missing_ += result.sums(index_).missing_ids();
    }
    const IdIndex known(before_);
    const auto is_new = [&](std::string_view id) {
      return known.Find(id) == 0;
    };
    for (const int feature : features_) {
      if (feature < result.sums_size())
        ABSL_RETURN_IF_ERROR(found_.Merge(result.sums(feature), is_new));
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const GrowthLimits& limits, v1::Encoding& encoding,
                      std::vector<std::string>& notes) const override {
    const InputConfig& input = limits.input;
    v1::Feature& feature = *encoding.mutable_features(index_);
    v1::Ids& ids = *feature.mutable_ids();
    const std::string column = Quoted(feature.column());
    if (ids.bag() > 0) {
      ids.set_bag(std::max(ids.bag(), longest_));
    } else if (longest_ > 1) {
      return BadInput(
          "init_from: the model takes one id from the column %s, but a cell "
          "has %d; keep one in each, or remove init_from",
          column, longest_);
    }
    // A row that an earlier run trained stays trained.
    ids.set_unknown_rows(std::max(ids.unknown_rows(), missing_));
    ids.set_unknown_ids(missing_);
    if (!ids.has_vocabulary()) return absl::OkStatus();
    const int64_t room =
        input.input_dim > 0
            ? input.input_dim - IdLayoutOf(encoding, feature.input()).vocabulary
            : kMaxIds;
    const absl::StatusOr<VocabularyGrowth> growth =
        GrowVocabulary(found_, input.spec.ids().min_rows(),
                       *ids.mutable_vocabulary(), std::max<int64_t>(room, 0));
    ABSL_RETURN_IF_ERROR(
        ExplainLimit(growth.status(), input, feature.column()));
    ids.set_unknown_rows(
        std::max(ids.unknown_rows(), missing_ + growth->left_out_rows));
    ids.set_unknown_ids(missing_ + growth->left_out);
    const int64_t added = growth->added;
    if (added > 0) {
      notes.push_back(absl::StrFormat(
          "column %s: the ids of the init_from model gain %s, such as %s",
          column, Counted(added, "new value"),
          Quoted(IdIndex(ids.vocabulary()).At(before_.count() + 1))));
    }
    if (growth->left_out > 0) {
      notes.push_back(absl::StrFormat(
          "column %s: the init_from model leaves %s unknown, such as %s; %s",
          column, Counted(growth->left_out, "id"),
          Quoted(growth->commonest_left_out),
          added < growth->wanted
              ? input.embedding_key + ".embedding.input_dim is its limit"
              : "they are in fewer rows than " + input.key + ".ids.min_rows"));
    }
    return absl::OkStatus();
  }

 private:
  const int index_;
  const v1::Vocabulary before_;
  std::vector<int> features_;
  int64_t missing_ = 0;
  int longest_ = 0;
  IdCounts found_;
};

class IdsColumnKind final : public ColumnKind {
 public:
  IdsColumnKind() : ColumnKind({.name = "ids", .takes_any_cell = true}) {}

  bool Claims(const v1::ColumnEvidence& /*evidence*/,
              Detection::Reason reason) const override {
    return reason == Detection::kListed;
  }

  const ColumnList* ListedColumns(const v1::InputSpec& input) const override {
    return &input.ids().columns();
  }

  absl::Status Configure(const Detection& /*detection*/, v1::Feature& feature,
                         std::vector<std::string>& /*notes*/) const override {
    feature.mutable_ids();
    return absl::OkStatus();
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<IdsFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.plain = std::max(column.feature.ids().bag(), 1)}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<IdsPacker>(column);
  }

  absl::Status FindUnseen(const ColumnEncoding& column,
                          const v1::ColumnSums& sums,
                          v1::Unseen& unseen) const override {
    const IdIndex known(
        IdVocabulary(column.encoding, column.index).vocabulary());
    unseen.set_counts_values(column.feature.ids().bag() > 0);
    return IdCounts::ForEachIn(sums, [&](std::string_view id, int64_t rows) {
      if (known.Find(id) > 0) return absl::OkStatus();
      if (unseen.count() == 0) unseen.set_value(id);
      unseen.set_count(unseen.count() + rows);
      return absl::OkStatus();
    });
  }

  std::string UnseenNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) const override {
    std::string note = "column " + Quoted(column.feature.column()) + ": ";
    if (unseen.count() > 0) {
      absl::StrAppendFormat(
          &note,
          "training %s saw an id of %s%s, such as %s; such ids count as gaps%s",
          IdVocabulary(column.encoding, column.index).rare_values() > 0
              ? "seldom or never"
              : "never",
          unseen.counts_values() && unseen.count() > 1 ? "up to " : "",
          Counted(unseen.count(), "row"), Quoted(unseen.value()),
          unseen.cut_rows() > 0 ? "; " : "");
    }
    if (unseen.cut_rows() > 0) {
      absl::StrAppendFormat(
          &note,
          "training had at most %s in a cell, so the rest are left out in %s",
          Counted(std::max(column.feature.ids().bag(), 1), "id"),
          Counted(unseen.cut_rows(), "row"));
    }
    return note;
  }

  bool IsSound(const ColumnEncoding& column) const override {
    const v1::Ids& ids = column.feature.ids();
    return ids.bag() >= 0 && ids.bag() <= kMaxBag && ids.hash_buckets() >= 0 &&
           ids.first() >= 0 && ids.first() < kMaxTableRows &&
           ids.vocabulary().count() >= 0 &&
           ids.vocabulary().count() <= kMaxIds &&
           (!ids.has_values_of() ||
            (ids.values_of() >= 0 && ids.values_of() < column.index));
  }

  std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column,
      const std::string& scratch_folder) const override {
    return std::make_unique<IdsGrowth>(column, scratch_folder);
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    const v1::Ids& own = column.feature.ids();
    const v1::Ids& ids = IdVocabulary(column.encoding, column.index);
    std::string text = ids.has_hash_buckets()
                           ? "hashed to " + Counted(ids.hash_buckets(), "slot")
                           : Counted(ids.vocabulary().count(), "id");
    if (own.has_values_of()) {
      text += ", shared with " +
              Quoted(column.encoding.features(own.values_of()).column());
    }
    if (own.bag() > 0)
      absl::StrAppendFormat(&text, ", up to %s in a cell", Grouped(own.bag()));
    if (own.rare_values() > 0) {
      absl::StrAppendFormat(&text, "; %s in %s share a slot",
                            Counted(own.rare_values(), "rare id"),
                            Counted(own.rare_rows(), "row"));
    }
    return {.encoding = text,
            .missing = "in the slot for unknown ids",
            .fields = {{"ids", ids.vocabulary().count()},
                       {"hash_buckets", int64_t{ids.hash_buckets()}},
                       {"first", own.first()},
                       {"bag", int64_t{own.bag()}},
                       {"rare_values", ids.rare_values()},
                       {"rare_rows", ids.rare_rows()}}};
  }
};

}  // namespace

const ColumnKind& IdsKind() {
  static const ColumnKind& kind = *new IdsColumnKind;
  return kind;
}

}  // namespace lockstep

// A column under `ids`. It gives the network the number of a row in an
// embedding's table, or a bag of such numbers. The row comes from a vocabulary
// that the first pass learns, or else from a hash.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/batch/id_cells.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/id_slots.h"
#include "common/data/paths/limits.h"
#include "common/data/statistics/id_counts.h"

namespace lockstep {
namespace {

class IdsFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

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
      if (!asked().has_hash_buckets()) counts_.AddRow(ids);
    }
    return CheckCount();
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    ABSL_RETURN_IF_ERROR(FeatureFit::Merge(result));
    for (const int index : options().sharers)
      ABSL_RETURN_IF_ERROR(counts_.Merge(result.sums(index)));
    return CheckCount();
  }

 private:
  const v1::IdOptions& asked() const { return input().spec.ids(); }

  absl::Status CheckCount() const {
    if (!counts_.overflows()) return absl::OkStatus();
    return BadInput(
        "%s.ids: the column %s has over %s different ids or %s bytes of them, "
        "the limit for a vocabulary; set hash_buckets, such as {columns: [%s], "
        "hash_buckets: 1000000}",
        input().key, Quoted(options().feature.column()), Grouped(kMaxIds),
        Grouped(kMaxIdBytes), Printable(options().feature.column()));
  }

  void SaveSums(v1::ColumnSums& sums) const override {
    counts_.Save(sums);
    sums.set_bag(bag_);
  }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    bag_ = std::max(bag_, sums.bag());
    return options().owner ? absl::OkStatus() : counts_.Merge(sums);
  }

  absl::Status FinishFeature(int64_t training_rows, v1::Feature& feature,
                             std::vector<std::string>& notes) const override {
    v1::Ids& ids = *feature.mutable_ids();
    if (bag_ > 0) ids.set_bag(bag_);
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
    int64_t unique = 0;
    for (const auto& [id, rows] : counts_.Sorted()) {
      if (rows >= asked().min_rows()) {
        ids.add_values(id);
        unique += rows == 1;
      } else {
        ids.set_rare_values(ids.rare_values() + 1);
        ids.set_rare_rows(ids.rare_rows() + rows);
      }
    }
    // About as large a share of any new rows will have an unseen id.
    if (bag_ == 0 && options().sharers.empty() && 2 * unique > training_rows) {
      notes.push_back(absl::StrFormat(
          "column %s: %s of %s have an id that no other has, so most new rows "
          "will get the untrained vector for unknown ids; raise "
          "%s.ids.min_rows, or leave the column out",
          Quoted(feature.column()), Grouped(unique),
          Counted(training_rows, "training row"), input().key));
    }
    if (!ids.values().empty()) return absl::OkStatus();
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

class IdsPacker final : public ColumnPacker {
 public:
  explicit IdsPacker(const ColumnEncoding& column)
      : ids_(column.feature.ids()),
        vocabulary_(IdVocabulary(column.encoding, column.index)),
        index_(column.index) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& unseen) override {
    if (slots_.empty()) IndexVocabulary();
    ABSL_RETURN_IF_ERROR(
        cells_.Read(target.batch, target.column(), ids_.separator()));
    const size_t room = std::max(ids_.bag(), 1);
    for (size_t i = 0; i < target.rows.size(); ++i) {
      const absl::Span<const std::string_view> ids = cells_.Of(target.rows[i]);
      float* const packed = target.At(i);
      std::fill_n(packed, room, -1.0F);
      if (ids.empty()) {
        // "NA" is an id to a model that learned it as one from a typed file.
        packed[0] = ids_.first() + Known(cells_.MissingWord(target.rows[i]));
      }
      if (ids.size() > room) unseen.set_cut_rows(unseen.cut_rows() + 1);
      longest_ = std::max(longest_, std::min<int>(ids.size(), kMaxBag));
      unknown_.clear();
      for (size_t at = 0; at < ids.size(); ++at) {
        const int64_t slot = SlotOf(ids[at]);
        if (at < room) packed[at] = ids_.first() + slot;
        if (slot == 0) unknown_.push_back(ids[at]);
      }
      if (unknown_.empty()) continue;
      if (unseen.count() == 0) unseen.set_value(unknown_[0]);
      unseen.set_count(unseen.count() + 1);
      if (options.counts_new_values && !new_ids_.overflows())
        new_ids_.AddRow(unknown_);
    }
    return absl::OkStatus();
  }

  void SaveNewValues(v1::ScanResult& result) const override {
    new_ids_.Save(*result.mutable_sums(index_));
    result.mutable_sums(index_)->set_bag(longest_);
  }

 private:
  // It waits for the first rows, as an encoder is also made just for its
  // layout.
  void IndexVocabulary() {
    slots_.reserve(vocabulary_.values_size());
    for (int i = 0; i < vocabulary_.values_size(); ++i)
      slots_.emplace(vocabulary_.values(i), 1 + i);
  }

  // These two count from the column's first row, which is for unknown ids.
  int Known(std::string_view id) const {
    const auto found = slots_.find(id);
    return found == slots_.end() ? 0 : found->second;
  }
  int64_t SlotOf(std::string_view id) const {
    const uint64_t buckets = vocabulary_.hash_buckets();
    return buckets > 0 ? 1 + KeyOfName(id) % buckets : Known(id);
  }

  const v1::Ids& ids_;
  const v1::Ids& vocabulary_;
  const int index_;
  absl::flat_hash_map<std::string_view, int> slots_;
  IdCells cells_;
  std::vector<std::string_view> unknown_;  // Those of one row.
  IdCounts new_ids_;
  int longest_ = 0;
};

// Makes room for longer bags. If the column has the vocabulary, it also appends
// the new ids of all the columns that share it.
class IdsGrowth final : public ColumnGrowth {
 public:
  explicit IdsGrowth(const ColumnEncoding& column) : index_(column.index) {
    for (int i = index_; i < column.encoding.features_size(); ++i) {
      if (&IdVocabulary(column.encoding, i) == &column.feature.ids())
        features_.push_back(i);
    }
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    if (index_ < result.sums_size())
      longest_ = std::max(longest_, result.sums(index_).bag());
    for (const int feature : features_) {
      if (feature < result.sums_size() && !found_.overflows())
        ABSL_RETURN_IF_ERROR(found_.Merge(result.sums(feature)));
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
    const std::vector<IdCounts::Entry> found = found_.Sorted();
    const int64_t fewest = input.spec.ids().min_rows();
    const int64_t wanted = std::ranges::count_if(
        found, [&](const auto& entry) { return entry.rows >= fewest; });
    if (found_.overflows() || ids.values_size() + wanted > kMaxIds) {
      return BadInput(
          "init_from: with its new ids, the column %s passes the limit of %s "
          "ids or %s bytes of them; raise %s.ids.min_rows, or start afresh "
          "with hash_buckets",
          column, Grouped(kMaxIds), Grouped(kMaxIdBytes), input.key);
    }
    const int64_t room =
        input.input_dim - IdLayoutOf(encoding, feature.input()).vocabulary;
    const int64_t added =
        input.input_dim > 0 ? std::clamp<int64_t>(room, 0, wanted) : wanted;
    for (int64_t i = 0; i < added; ++i) ids.add_values(found[i].id);
    if (added > 0) {
      notes.push_back(absl::StrFormat(
          "column %s: the ids of the init_from model gain %s, such as %s",
          column, Counted(added, "new value"), Quoted(found[0].id)));
    }
    if (added < std::ssize(found)) {
      notes.push_back(absl::StrFormat(
          "column %s: the init_from model leaves %s unknown, such as %s; %s",
          column, Counted(found.size() - added, "id"), Quoted(found[added].id),
          added < wanted
              ? input.embedding_key + ".embedding.input_dim is its limit"
              : "they are in fewer rows than " + input.key + ".ids.min_rows"));
    }
    return absl::OkStatus();
  }

 private:
  const int index_;
  std::vector<int> features_;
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

  std::string UnseenNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) const override {
    std::string note = "column " + Quoted(column.feature.column()) + ": ";
    if (unseen.count() > 0) {
      absl::StrAppendFormat(
          &note,
          "training %s saw an id of %s, such as %s; such ids count as gaps%s",
          IdVocabulary(column.encoding, column.index).rare_values() > 0
              ? "seldom or never"
              : "never",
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
           ids.first() >= 0 && ids.first() < kMaxIdSlots &&
           (!ids.has_values_of() ||
            (ids.values_of() >= 0 && ids.values_of() < column.index));
  }

  std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column) const override {
    return std::make_unique<IdsGrowth>(column);
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    const v1::Ids& own = column.feature.ids();
    const v1::Ids& ids = IdVocabulary(column.encoding, column.index);
    std::string text = ids.has_hash_buckets()
                           ? "hashed to " + Counted(ids.hash_buckets(), "slot")
                           : Counted(ids.values_size(), "id");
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
            .fields = {{"ids", int64_t{ids.values_size()}},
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

#include "common/nn/table_steps.h"

#include <algorithm>
#include <cmath>

#include "common/kernels/cpu/sort.h"

namespace lockstep {
namespace {

// A use's key is its entry, and then its place in the batch.
constexpr int kPlaceBits = 32;

// So many rows are updated at once that they are still in the cache when they
// are written back.
int64_t BlockRows(int64_t width) {
  return std::max<int64_t>((int64_t{1} << 16) / width, 1);
}

float NormOf(const RowList& list) {
  double squares = 0;
  for (const double value : list.rows) squares += value * value;
  return static_cast<float>(std::sqrt(squares));
}

}  // namespace

TableSteps::TableSteps(Device& device, const StepPrograms& programs,
                       const Model& model, int64_t max_rows, LaneRange held)
    : device_(device),
      tables_(programs.tables),
      clips_norms_(programs.clips_norms),
      model_(model),
      subtrees_(Subtrees(held)),
      lists_(subtrees_.size()),
      norms_(device, std::ssize(tables_)),
      clipping_factors_(device, std::ssize(tables_)),
      dense_gradients_(device, programs.SpreadFloats()),
      update_arrays_(SparseTable::kFirstPair + 2 * (1 + model.slot_count)) {
  int64_t most_ids = 0;
  int64_t most_sums = 0;
  int64_t block_ids = 0;
  int64_t block_floats = 0;
  int64_t workspace = 0;
  for (const SparseTable& table : tables_) {
    for (const int64_t ids_per_row : table.uses) {
      const int64_t ids = max_rows * ids_per_row;
      uses_.push_back(
          {&table, ids_per_row, {device, ids}, {device, ids * table.width}});
      for (std::vector<RowList>& each : lists_) each.push_back({table.width});
      most_ids = std::max(most_ids, ids);
      most_sums =
          std::max(most_sums, std::min(ids, table.entries) * table.width);
    }
    const graph::Chunks block = {BlockRows(table.width)};
    updates_.emplace_back(device, table.update, block);
    block_ids = std::max(block_ids, block.rows);
    block_floats = std::max(block_floats, block.rows * table.width);
    workspace = std::max(workspace, block.WorkspaceFloats(table.update));
  }
  if (tables_.empty()) return;
  starts_ = {device, most_ids + 1};
  places_ = {device, most_ids};
  lanes_ = {device, most_ids};
  sums_ = {device, most_sums};
  block_ids_ = {device, block_ids};
  block_rows_ = {device, block_floats};
  new_rows_ = {device, (1 + model.slot_count) * block_floats};
  workspace_ = {device, workspace};
}

void TableSteps::Bind(std::vector<float*>& arrays) const {
  arrays.resize(StepPrograms::kArrayCount);
  arrays[StepPrograms::kTableNorms] = norms_.on_device();
  arrays[StepPrograms::kClippingFactors] = clipping_factors_.data();
  arrays[StepPrograms::kTableGradients] = dense_gradients_.data();
  for (const Use& use : uses_) {
    arrays.push_back(use.ids.on_device());
    arrays.push_back(use.dy.data());
  }
}

void TableSteps::Collect(const LaneLayout& layout) {
  if (uses_.empty()) return;
  for (Use& use : uses_) use.ids.Download(layout.rows() * use.ids_per_row);
  if (!device_.Wait().ok()) return;
  for (size_t i = 0; i < subtrees_.size(); ++i) {
    for (size_t use = 0; use < uses_.size(); ++use)
      CollectList(uses_[use], layout, subtrees_[i], lists_[i][use]);
  }
}

void TableSteps::CollectList(const Use& use, const LaneLayout& layout,
                             LaneRange subtree, RowList& list) {
  const float* const ids = use.ids.host().data();
  lane_of_place_.resize(layout.rows() * use.ids_per_row);
  keys_.clear();
  for (int lane = subtree.first; lane < subtree.end(); ++lane) {
    const int64_t end = layout.Start(lane + 1) * use.ids_per_row;
    for (int64_t at = layout.Start(lane) * use.ids_per_row; at < end; ++at) {
      // A negative id pads a bag, and has no gradient.
      if (ids[at] < 0) continue;
      keys_.push_back(EntryOf(ids[at], use.table->entries) << kPlaceBits | at);
      lane_of_place_[at] = static_cast<float>(lane);
    }
  }
  SortKeys(absl::MakeSpan(keys_));

  const int64_t uses = std::ssize(keys_);
  list.ids.clear();
  for (int64_t i = 0; i < uses; ++i) {
    const auto entry = static_cast<uint32_t>(keys_[i] >> kPlaceBits);
    const auto place = static_cast<uint32_t>(keys_[i]);
    if (list.ids.empty() || list.ids.back() != entry) {
      starts_.host()[list.ids.size()] = FloatOfId(i);
      list.ids.push_back(entry);
    }
    places_.host()[i] = FloatOfId(place);
    lanes_.host()[i] = lane_of_place_[place];
  }
  const int64_t count = std::ssize(list.ids);
  starts_.host()[count] = FloatOfId(uses);
  starts_.Upload(count + 1);
  places_.Upload(uses);
  lanes_.Upload(uses);
  device_.Launch(SumUsesArgs{count, uses, use.ids.size(), list.width,
                             starts_.on_device(), places_.on_device(),
                             lanes_.on_device(), use.dy.data(),
                             sums_.on_device()});
  sums_.Download(count * list.width);
  device_.Wait().IgnoreError();
  const absl::Span<const float> sums = sums_.host().first(count * list.width);
  list.rows.assign(sums.begin(), sums.end());
}

void TableSteps::Update(absl::FunctionRef<void()> update_rest) {
  if (tables_.empty()) return update_rest();
  // Each table's gradient takes the place of its first use's.
  const auto for_each_table = [&](const auto& visit) {
    for (size_t table = 0, use = 0; table < tables_.size(); ++table) {
      visit(table, lists_[0].data() + use);
      use += tables_[table].uses.size();
    }
  };
  for_each_table([&](size_t i, RowList* lists) {
    for (size_t use = 1; use < tables_[i].uses.size(); ++use)
      lists[0] = AddLists(lists[0], lists[use]);
    if (!tables_[i].by_rows) return Spread(tables_[i], *lists, /*zeros=*/false);
    if (clips_norms_) norms_.host()[i] = NormOf(*lists);
  });
  if (clips_norms_) norms_.Upload(norms_.size());
  update_rest();
  for_each_table([&](size_t i, const RowList* list) {
    tables_[i].by_rows ? UpdateRows(i, *list)
                       : Spread(tables_[i], *list, /*zeros=*/true);
  });
}

void TableSteps::ForEachBlock(const RowList& list, bool zeros,
                              absl::FunctionRef<void(int64_t)> run) {
  const int64_t block = BlockRows(list.width);
  for (int64_t first = 0; first < std::ssize(list.ids); first += block) {
    // Earlier kernels may still read the block before.
    if (!device_.Wait().ok()) return;
    const int64_t count = std::min(block, std::ssize(list.ids) - first);
    const int64_t floats = count * list.width;
    std::transform(&list.ids[first], &list.ids[first] + count,
                   block_ids_.host().data(), FloatOfId);
    zeros ? std::fill_n(block_rows_.host().data(), floats, 0.0F)
          : std::copy_n(&list.rows[first * list.width], floats,
                        block_rows_.host().data());
    block_ids_.Upload(count);
    block_rows_.Upload(floats);
    run(count);
  }
}

void TableSteps::Scatter(const SparseTable& table, int64_t count,
                         const float* rows, float* to) {
  device_.Launch(ScatterArgs{count, table.entries, table.width, rows,
                             block_ids_.on_device(), to});
}

void TableSteps::Spread(const SparseTable& table, const RowList& list,
                        bool zeros) {
  ForEachBlock(list, zeros, [&](int64_t count) {
    Scatter(table, count, block_rows_.on_device(),
            dense_gradients_.data() + table.gradient_offset);
  });
}

void TableSteps::UpdateRows(size_t table, const RowList& list) {
  const SparseTable& own = tables_[table];
  std::vector<float*>& arrays = update_arrays_;
  arrays[SparseTable::kIds] = block_ids_.on_device();
  arrays[SparseTable::kGradient] = block_rows_.on_device();
  arrays[SparseTable::kRates] = model_.rates;
  arrays[SparseTable::kClippingFactor] = clipping_factors_.data() + table;
  float** const pairs = &arrays[SparseTable::kFirstPair];
  for (int64_t i = 0; i <= model_.slot_count; ++i) {
    pairs[2 * i] = (i == 0 ? model_.weights
                           : model_.slots + (i - 1) * model_.weight_count) +
                   own.offset;
    pairs[2 * i + 1] = new_rows_.data() + i * block_rows_.size();
  }
  ForEachBlock(list, /*zeros=*/false, [&](int64_t count) {
    updates_[table].RunRows({arrays, workspace_.data()}, count);
    for (int64_t i = 0; i <= model_.slot_count; ++i)
      Scatter(own, count, pairs[2 * i + 1], pairs[2 * i]);
  });
}

}  // namespace lockstep

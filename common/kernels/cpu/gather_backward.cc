// The tuned gradient of a table. It sorts the batch's ids, so its time grows
// with their number and not with that times the table's size.
#include <algorithm>
#include <span>

#include "common/kernels/cpu/tuned.h"

namespace lockstep::cpu {
namespace {

// An entry of the table, and where the batch has its id.
using Use = std::pair<int64_t, int64_t>;

void AddUses(const GatherBackwardArgs& args, std::span<const Use> uses,
             float* sum) {
  for (const auto& [entry, place] : uses) {
    for (int64_t j = 0; j < args.width; ++j)
      sum[j] += args.dy[place * args.width + j];
  }
}

// Writes one entry's sum over `lanes`, whose `uses` are in order and not none.
// `sum` has room for a row at each level of the tree. An empty lane would add
// +0, which changes no sum that started from +0.
void AddLanes(const GatherBackwardArgs& args, LaneRange lanes,
              std::span<const Use> uses, float* sum) {
  const int64_t width = args.width;
  if (lanes.count == 1 || uses.size() == 1) {
    std::fill_n(sum, width, 0.0F);
    return AddUses(args, uses, sum);
  }
  const int half = lanes.count / 2;
  const int64_t middle =
      args.lanes.Start(lanes.first + half) * args.ids_per_row;
  const size_t left =
      std::ranges::lower_bound(uses, middle, {}, &Use::second) - uses.begin();
  if (left == 0) return AddLanes(args, {lanes.first + half, half}, uses, sum);
  AddLanes(args, {lanes.first, half}, uses.first(left), sum);
  if (left == uses.size()) return;
  AddLanes(args, {lanes.first + half, half}, uses.subspan(left), sum + width);
  for (int64_t j = 0; j < width; ++j) sum[j] += sum[width + j];
}

// Writes the entries [begin, end).
void SumEntries(const GatherBackwardArgs& args, std::span<const Use> uses,
                int64_t begin, int64_t end, std::vector<float>& sums) {
  const int64_t width = args.width;
  sums.resize(std::max<size_t>(sums.size(), (kMaxLaneLevels + 1) * width));
  if (!args.lanes.carry)
    std::fill(args.out + begin * width, args.out + end * width, 0.0F);
  auto first = std::ranges::lower_bound(uses, begin, {}, &Use::first);
  while (first != uses.end() && first->first < end) {
    const auto last = std::find_if(first, uses.end(), [&](const Use& use) {
      return use.first != first->first;
    });
    float* const out = args.out + first->first * width;
    if (args.lanes.carry) {
      AddUses(args, {first, last}, out);
    } else {
      AddLanes(args, args.lanes.subtree, {first, last}, sums.data());
      std::copy_n(sums.data(), width, out);
    }
    first = last;
  }
}

}  // namespace

void RunTuned(Threads& threads, const GatherBackwardArgs& args) {
  const SummedLanes& lanes = args.lanes;
  std::vector<Use>& uses = threads.table_uses;
  uses.clear();
  for (int64_t place = lanes.Start(lanes.subtree.first) * args.ids_per_row,
               end = lanes.Start(lanes.subtree.end()) * args.ids_per_row;
       place < end; ++place) {
    uses.emplace_back(args.Entry(place), place);
  }
  std::ranges::sort(uses);
  threads.pool.Split(args.entries, args.width * kCopyCost,
                     [&](int64_t begin, int64_t end, int thread) {
                       SumEntries(args, uses, begin, end,
                                  threads.table_rows[thread]);
                     });
}

}  // namespace lockstep::cpu

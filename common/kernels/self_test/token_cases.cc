// The cases of packed tokens: packing, attention, and sums over their lanes.
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

TokenRows RowsOfSizes(Arrays& arrays, const std::vector<int64_t>& sizes,
                      int64_t length) {
  std::vector<int64_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  const float* const table =
      arrays.New(std::ssize(starts), [&](const Random&, int64_t i) {
        return i < std::ssize(starts) ? FloatOfId(starts[i]) : 0;
      });
  return {std::ssize(sizes), length, starts.back(), table};
}

Kernels PackingAndSums(Arrays& arrays, const TokenRows& tokens) {
  constexpr int64_t kWidth = 19;
  constexpr int64_t kEntries = 7;
  const int64_t padded = tokens.rows * tokens.length * kWidth;
  float* const packed = arrays.Noise(tokens.count * kWidth);
  const LaneLayout layout = {
      .lanes = 4, .held = {0, 4}, .phase = 1, .batch_rows = tokens.rows};
  Kernels kernels = {
      PackTokensArgs{tokens, kWidth, false, arrays.Noise(padded), packed},
      PackTokensArgs{tokens, kWidth, true, packed, arrays.Noise(padded)}};
  for (const LaneRange subtree : {LaneRange{0, 4}, {2, 2}}) {
    const SummedLanes lanes = {layout, subtree, false, tokens};
    kernels.emplace_back(WeightGradientArgs{
        .m = kEntries,
        .n = kWidth,
        .a = NoiseMatrix(arrays, kEntries, tokens.count, /*transposed=*/true),
        .b = packed,
        .lanes = lanes,
        .out = arrays.Noise((kEntries + 1) * kWidth)});
    kernels.emplace_back(
        GatherBackwardArgs{.entries = kEntries,
                           .width = kWidth,
                           .ids = arrays.Ids(tokens.count, kEntries),
                           .dy = packed,
                           .lanes = lanes,
                           .out = arrays.Noise(kEntries * kWidth)});
  }
  return kernels;
}

Kernels AttentionPasses(Arrays& arrays, const TokenRows& tokens, int64_t heads,
                        int64_t head_width, bool drops) {
  const int64_t size = tokens.count * heads * head_width;
  Attention attention = {tokens, heads, head_width, 0.3F,
                         arrays.Noise(3 * size, 2)};
  if (drops) {
    attention.token_keys =
        reinterpret_cast<const uint64_t*>(arrays.Noise(2 * tokens.count));
    attention.salt = 5;
    attention.threshold = 1 << 30;
    attention.dropout_scale = 4.0F / 3;
  }
  return {AttentionArgs{attention, arrays.Noise(size)},
          AttentionBackwardArgs{
              attention, arrays.Noise(size),
              arrays.Scratch(tokens.count * heads *
                             AttentionBackwardArgs::kScratchPerHead),
              arrays.Noise(3 * size)}};
}

}  // namespace

void AddTokenCases(Cases& cases) {
  struct Size {
    std::vector<int64_t> rows;
    int64_t length;
    int64_t heads;
    int64_t head_width;
  };
  const Size sizes[] = {{{}, 4, 2, 3},
                        {{0, 0}, 4, 2, 3},
                        {{5, 0, 1, 17, 16, 33, 2}, 33, 3, 8},
                        {std::vector<int64_t>(29, 3), 5, 2, 17},
                        {{260}, 300, 1, 2}};
  for (const Size& size : sizes) {
    const std::string name =
        absl::StrCat(size.rows.size(), " rows of up to ", size.length);
    cases.push_back({"packing " + name, [=](Arrays& arrays) {
                       return PackingAndSums(
                           arrays, RowsOfSizes(arrays, size.rows, size.length));
                     }});
    for (const bool drops : {false, true}) {
      cases.push_back(
          {absl::StrCat("attention in ", name, drops ? " with dropout" : ""),
           [=](Arrays& arrays) {
             return AttentionPasses(arrays,
                                    RowsOfSizes(arrays, size.rows, size.length),
                                    size.heads, size.head_width, drops);
           }});
    }
  }
}

}  // namespace lockstep::self_test

// The innermost loop of the CPU's matrix multiplication: a tile of the result,
// whose sums stay in registers. It is compiled once per target.
#if defined(LOCKSTEP_MATMUL_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_MATMUL_TILE_INL_H_
#undef LOCKSTEP_MATMUL_TILE_INL_H_
#else
#define LOCKSTEP_MATMUL_TILE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "common/kernels/cpu/matmul_block.h"
#include "common/kernels/cpu/prefetch_queue.h"
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

// A tile's sums fill three quarters of the vector registers.
inline constexpr int kTileVectors = HWY_REGISTERS >= 32 ? 4 : 2;
inline constexpr int64_t kPanelColumns = kTileVectors * kWidth;

// The part of one chain that lies in the current chunk of terms.
struct Segment {
  int begin;
  int end;
  int from;    // The level that holds the chain so far, or -1.
  int merges;  // Levels [0, merges) hold finished subtrees to its left.
  int to;      // The level that takes the result.
};

// How a tile's finished sums go straight from the registers to the output. The
// bias is always added.
struct Epilogue {
  enum Kind {
    kNone,  // They go to a level, like unfinished ones.
    kLinear,
    kRectify,          // A relu or a leaky relu.
    kRectifyGradient,  // The gradient of one.
  };

  Kind kind = kNone;
  float slope = 0;
  uint32_t leak = 0;  // All ones for a leaky relu, whose slope may be 0.
};

// One or more tiles, each below the one before.
struct Tiles {
  int64_t count;
  const float* a;
  const int64_t* a_rows;   // The offset of each row.
  const int64_t* a_terms;  // And of each term.
  const float* b;          // [terms, b_stride]
  int64_t b_stride;
  const Segment* segments;
  int segment_count;
  float* sums;  // [level, row, kBlockColumns]
  int64_t level_stride;
  int64_t sums_step;  // From one tile's sums to the next's.
  Epilogue epilogue;  // Of the last segment.
  const float* bias;
  float* out;
  const float* activated;  // Like `out`, for kRectifyGradient.
  int64_t out_stride;
  PrefetchQueue* prefetches;
};

template <int kRows, int kVectors, typename Finish>
HWY_INLINE void StoreTile(const Real (&sums)[kRows * kVectors],
                          const Tiles& tiles, int64_t first,
                          const Finish& finish) {
  float* const out = tiles.out;
  const float* const bias = tiles.bias;
  const int64_t stride = tiles.out_stride;
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r, first += stride) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const int64_t at = first + v * kWidth;
      const Real sum = sums[r * kVectors + v] + Whole{}.Load(bias + v * kWidth);
      Whole{}.Store(finish(sum, at), out + at);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void FinishTile(const Real (&sums)[kRows * kVectors],
                           const Tiles& tiles, int64_t first) {
  if (tiles.epilogue.kind == Epilogue::kLinear) {
    return StoreTile<kRows, kVectors>(
        sums, tiles, first, [](Real x, int64_t /*at*/) HWY_ATTR { return x; });
  }
  const auto below_zero =
      [slope = Splat(tiles.epilogue.slope),
       leak = SplatBits(tiles.epilogue.leak)](Real x)
          HWY_ATTR { return FromBits(ToBits(x * slope) & leak); };
  if (tiles.epilogue.kind == Epilogue::kRectify) {
    return StoreTile<kRows, kVectors>(
        sums, tiles, first, [&](Real x, int64_t /*at*/) HWY_ATTR {
          return Select(x < Splat(0), below_zero(x), x);
        });
  }
  StoreTile<kRows, kVectors>(
      sums, tiles, first,
      [&, y = tiles.activated](Real x, int64_t at) HWY_ATTR {
        return Select(Splat(0) < Whole{}.Load(y + at), x, below_zero(x));
      });
}

// With kOnes, the last row of `a` is all ones.
template <int kRows, int kVectors, bool kOnes>
HWY_INLINE void AddTerms(const float* const (&a_rows)[kRows],
                         const int64_t* term, const int64_t* end,
                         const float* b, int64_t b_stride,
                         Real (&sums)[kRows * kVectors]) {
  for (; term != end; ++term, b += b_stride) {
    Real b_row[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) b_row[v] = Whole{}.Load(b + v * kWidth);
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const bool is_ones = kOnes && r + 1 == kRows;
      const Real a = Splat(is_ones ? 1 : a_rows[r][*term]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        Real& sum = sums[r * kVectors + v];
        sum = is_ones ? sum + b_row[v] : Fma(a, b_row[v], sum);
      }
    }
  }
}

template <int kRows, int kVectors, bool kOnes>
void MultiplyTiles(const Tiles& tiles) {
  constexpr int kSums = kRows * kVectors;
  const auto place = [](int i) {
    return i / kVectors * kBlockColumns + i % kVectors * kWidth;
  };
  PrefetchQueue& prefetches = *tiles.prefetches;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const float* a_rows[kRows] = {};
    HWY_UNROLL(6)
    for (int r = 0; r < kRows - kOnes; ++r)
      a_rows[r] = tiles.a + tiles.a_rows[tile * kRows + r];
    const auto level = [&](int number) {
      return tiles.sums + tile * tiles.sums_step + number * tiles.level_stride;
    };
    for (int s = 0; s < tiles.segment_count; ++s) {
      const Segment& segment = tiles.segments[s];
      Real sums[kSums];
      HWY_UNROLL(24)
      for (int i = 0; i < kSums; ++i) sums[i] = Splat(0);
      if (segment.from >= 0) {
        const float* const from = level(segment.from);
        HWY_UNROLL(24)
        for (int i = 0; i < kSums; ++i)
          sums[i] = hn::Load(kReals, from + place(i));
      }
      for (int begin = segment.begin; begin < segment.end;) {
        const int end =
            prefetches.Issue()
                ? std::min(begin + PrefetchQueue::kTermsPerIssue, segment.end)
                : segment.end;
        AddTerms<kRows, kVectors, kOnes>(
            a_rows, tiles.a_terms + begin, tiles.a_terms + end,
            tiles.b + begin * tiles.b_stride, tiles.b_stride, sums);
        begin = end;
      }
      for (int merged = 0; merged < segment.merges; ++merged) {
        const float* const left = level(merged);
        HWY_UNROLL(24)
        for (int i = 0; i < kSums; ++i)
          sums[i] = hn::Load(kReals, left + place(i)) + sums[i];
      }
      if (s + 1 == tiles.segment_count &&
          tiles.epilogue.kind != Epilogue::kNone) {
        FinishTile<kRows, kVectors>(sums, tiles,
                                    tile * kRows * tiles.out_stride);
        break;
      }
      float* const to = level(segment.to);
      HWY_UNROLL(24)
      for (int i = 0; i < kSums; ++i) hn::Store(sums[i], kReals, to + place(i));
    }
  }
}

template <size_t... kIndex>
constexpr auto TileTable(std::index_sequence<kIndex...> /*unused*/) {
  return std::array{
      &MultiplyTiles<kIndex / 2 / kTileVectors + 1,
                     kIndex / 2 % kTileVectors + 1, kIndex % 2 == 1>...};
}

inline auto ChooseTile(int64_t rows, int64_t columns, bool ones) {
  static constexpr auto kTable =
      TileTable(std::make_index_sequence<kTileRows * kTileVectors * 2>());
  const int64_t vectors = (columns + kWidth - 1) / kWidth;
  return kTable[((rows - 1) * kTileVectors + vectors - 1) * 2 + ones];
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

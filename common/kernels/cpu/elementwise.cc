// The tuned Map, Copy and Dropout.
#include <algorithm>
#include <array>
#include <utility>

#include "common/kernels/cpu/prefetch_queue.h"
#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/elementwise.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// Covers [begin, end) with calls of `visit(first, its offset, count)`, each for
// indices that differ only in their innermost digit.
template <typename Visit>
HWY_INLINE void ForEachRun(const StridedIndex& index, int64_t begin,
                           int64_t end, const Visit& visit) {
  int64_t offset = index.Offset(begin);
  if (index.axes == 1) return visit(begin, offset, end - begin);
  int64_t digits[StridedIndex::kMaxAxes] = {};
  for (int64_t axis = 0, rest = begin; axis + 1 < index.axes; ++axis) {
    digits[axis] = rest % index.sizes[axis];
    rest /= index.sizes[axis];
  }
  while (begin < end) {
    const int64_t count = std::min(index.sizes[0] - digits[0], end - begin);
    visit(begin, offset, count);
    begin += count;
    offset += index.strides[1] - std::exchange(digits[0], 0) * index.strides[0];
    for (int axis = 1;
         axis + 1 < index.axes && ++digits[axis] == index.sizes[axis]; ++axis) {
      offset += index.strides[axis + 1] -
                std::exchange(digits[axis], 0) * index.strides[axis];
    }
  }
}

HWY_INLINE void CopyRun(int64_t count, const float* from, int64_t from_stride,
                        float* to, int64_t to_stride) {
  int64_t i = 0;
  if (to_stride == 1 && (from_stride == 0 || from_stride == 1)) {
    for (; i + kWidth <= count; i += kWidth) {
      Whole{}.Store(from_stride == 0 ? Splat(*from) : Whole{}.Load(from + i),
                    to + i);
    }
  }
  for (; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

// Writes the elements [begin, end) to the start of `to`.
HWY_INLINE void Collect(const float* from, const StridedIndex& index,
                        int64_t begin, int64_t end, float* to) {
  ForEachRun(index, begin, end,
             [&](int64_t first, int64_t offset, int64_t count) HWY_ATTR {
               CopyRun(count, from + offset, index.strides[0],
                       to + (first - begin), 1);
             });
}

// Where a Map finds a block of one operand. An operand that is the same for all
// elements takes only one vector, and has the mask 0.
struct Slot {
  const float* data;
  int64_t mask;

  HWY_INLINE const float* At(int64_t i) const { return data + (i & mask); }
};

template <Function kFunction>
void ApplyToBlock(int64_t count, const MapArgs::Instruction& instruction,
                  const Slot* slots, float* out) {
  const Slot a = slots[instruction.operands[0]];
  const Slot b = slots[instruction.operands[1]];
  const Slot c = slots[instruction.operands[2]];
  const float parameter = instruction.parameter;
  ForEachVector(0, count, [&](int64_t i, auto access) HWY_ATTR {
    access.Store(Apply(kFunction, parameter, access.Load(a.At(i)),
                       access.Load(b.At(i)), access.Load(c.At(i))),
                 out + i);
  });
}

template <size_t... kFunction>
constexpr auto BlockFunctions(std::index_sequence<kFunction...> /*unused*/) {
  return std::array{&ApplyToBlock<static_cast<Function>(kFunction)>...};
}

// A Map takes this many elements through one instruction after another, so that
// choosing the function costs little and the results stay in the nearest cache.
constexpr int64_t kBlock = 256;
constexpr int kFirstResult = MapArgs::kMaxInputs;
constexpr int kSlots = kFirstResult + MapArgs::kMaxInstructions;

// Whether an instruction would overwrite an input that a later one reads.
bool MustWait(const MapArgs& args, int instruction) {
  const float* const out = args.instructions[instruction].out;
  for (int input = 0; input < args.input_count; ++input) {
    if (args.inputs[input].data != out) continue;
    for (int i = instruction + 1; i < args.instruction_count; ++i) {
      if (std::ranges::count(args.instructions[i].operands, input) > 0)
        return true;
    }
  }
  return false;
}

// Returns the elements [first, first + count) of an input that is neither
// contiguous nor uniform. `block` keeps them from call to call, with the index
// up to which they merely repeat, as those of a bias do.
HWY_INLINE const float* Strided(const MapArgs::Input& input, int64_t first,
                                int64_t count, float* block,
                                int64_t& repeats_until) {
  if (first + count <= repeats_until) return block;
  const StridedIndex& index = input.index;
  const int64_t run = index.sizes[0];
  if (index.axes > 1 && index.strides[0] == 1 && first % run + count <= run)
    return input.data + index.Offset(first);
  Collect(input.data, index, first, first + count, block);
  if (index.axes > 1 && index.strides[1] == 0 && kBlock % run == 0) {
    const int64_t span = index.axes > 2 ? run * index.sizes[1] : INT64_MAX;
    repeats_until = (first / span + 1) * span;
  }
  return block;
}

}  // namespace

// The arrays that a Map reads or writes in order. Each instruction would wait
// for its own block in turn, so all are fetched some blocks ahead.
class Streams {
 public:
  explicit Streams(const MapArgs& args) {
    // Smaller arrays are likely to be in the cache. With few instructions, the
    // CPU's own prefetcher does better.
    if (args.count < 100'000 || args.instruction_count < 6) return;
    for (int i = 0; i < args.input_count; ++i) {
      if (args.inputs[i].index.IsContiguous()) Add(args.inputs[i].data);
    }
    for (int i = 0; i < args.instruction_count; ++i)
      Add(args.instructions[i].out);
    lines_each_ =
        hwy::DivCeil<int64_t>(kBlock / kLineFloats, args.instruction_count);
  }

  // Fetches one instruction's share, for the block that starts at `first`.
  HWY_INLINE void Prefetch(int64_t first, int instruction) const {
    const int64_t line = instruction * lines_each_;
    const int64_t lines = std::min(lines_each_, kBlock / kLineFloats - line);
    const int64_t at = first + kBlocksAhead * kBlock + line * kLineFloats;
    for (int i = 0; i < count_; ++i)
      Lines{arrays_[i] + at, kLineFloats, lines}.Prefetch();
  }

 private:
  static constexpr int64_t kBlocksAhead = 3;

  void Add(const float* array) {
    if (array != nullptr && std::count(arrays_, arrays_ + count_, array) == 0)
      arrays_[count_++] = array;
  }

  const float* arrays_[kSlots];
  int count_ = 0;
  int64_t lines_each_ = 0;
};

void MapOnTarget(int64_t begin, int64_t end, const MapArgs& args) {
  static constexpr auto kFunctions =
      BlockFunctions(std::make_index_sequence<kFunctionCount>());
  HWY_ALIGN float blocks[kSlots][kBlock];
  Slot slots[kSlots];
  int64_t repeats_until[kFirstResult];
  for (int i = 0; i < args.input_count; ++i) {
    const MapArgs::Input& input = args.inputs[i];
    const bool uniform = input.data == nullptr || input.index.IsUniform();
    slots[i] = {blocks[i], uniform ? 0 : -1};
    repeats_until[i] = 0;
    if (uniform) {
      Whole{}.Store(Splat(input.data ? *input.data : input.constant),
                    blocks[i]);
    }
  }
  uint64_t waiting = 0;  // A bit for each result that is stored last.
  for (int i = 0; i < args.instruction_count; ++i) {
    if (args.instructions[i].out != nullptr && MustWait(args, i))
      waiting |= uint64_t{1} << i;
  }

  const Streams streams(args);
  for (int64_t first = begin; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    for (int i = 0; i < args.input_count; ++i) {
      const MapArgs::Input& input = args.inputs[i];
      if (slots[i].mask == 0) continue;
      slots[i].data =
          input.index.IsContiguous()
              ? input.data + first
              : Strided(input, first, count, blocks[i], repeats_until[i]);
    }
    for (int i = 0; i < args.instruction_count; ++i) {
      streams.Prefetch(first, i);
      const MapArgs::Instruction& next = args.instructions[i];
      const bool direct = next.out != nullptr && (waiting >> i & 1) == 0;
      float* const out = direct ? next.out + first : blocks[kFirstResult + i];
      kFunctions[static_cast<int>(next.function)](count, next, slots, out);
      slots[kFirstResult + i] = {out, -1};
    }
    for (int i = 0; (waiting >> i) != 0; ++i) {
      if ((waiting >> i & 1) != 0) {
        CopyRun(count, blocks[kFirstResult + i], 1,
                args.instructions[i].out + first, 1);
      }
    }
  }
}

void CopyOnTarget(int64_t begin, int64_t end, const CopyArgs& args) {
  if (!args.scatter)
    return Collect(args.from, args.index, begin, end, args.to + begin);
  ForEachRun(args.index, begin, end,
             [&](int64_t first, int64_t offset, int64_t count) HWY_ATTR {
               CopyRun(count, args.from + first, 1, args.to + offset,
                       args.index.strides[0]);
             });
}

void DropoutOnTarget(int64_t begin, int64_t end, DropoutArgs args) {
  for (int64_t row = begin; row < end; ++row) {
    const uint64_t key = args.row_keys[row];
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      const int64_t i = row * args.width + j;
      const Mask dropped = hn::RebindMask(
          kReals, DropoutBits(key, args.salt, hn::Iota(kBits, j)) <
                      SplatBits(args.threshold));
      const Real kept = Select(dropped, Splat(0),
                               access.Load(args.x + i) * Splat(args.scale));
      access.Store(Backpropagate(args.activation_gradient, i, access, kept),
                   args.y + i);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(MapOnTarget);
HWY_EXPORT(CopyOnTarget);
HWY_EXPORT(DropoutOnTarget);

void RunTuned(Threads& threads, const MapArgs& args) {
  threads.Split(args.count, kCopyCost + 2 * args.instruction_count,
                HWY_DYNAMIC_POINTER(MapOnTarget), args);
}

void RunTuned(Threads& threads, const CopyArgs& args) {
  threads.Split(args.count, kCopyCost, HWY_DYNAMIC_POINTER(CopyOnTarget), args);
}

void RunTuned(Threads& threads, const DropoutArgs& args) {
  threads.Split(args.rows, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(DropoutOnTarget), args);
}

}  // namespace lockstep::cpu
#endif

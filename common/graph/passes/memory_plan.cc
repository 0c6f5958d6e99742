#include "common/graph/passes/memory_plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "common/graph/passes/arena.h"
#include "common/graph/passes/groups.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

// A cache line, and for rows a quarter of one: the workspace holds a multiple
// of four rows, unless it holds very few.
constexpr int64_t kFixedAlignment = 16;
constexpr int64_t kRowAlignment = 4;

// Gives places in one arena to things that last from one time to another.
class Timetable {
 public:
  explicit Timetable(size_t times) : born_(times), dying_(times) {}

  // Allocate() sets `offset`.
  void Add(size_t first, size_t last, int64_t size, int64_t& offset) {
    born_[first].push_back({size, &offset});
    dying_[last].push_back({size, &offset});
  }

  // Returns the arena's size.
  int64_t Allocate(int64_t alignment) const {
    Arena arena(alignment);
    for (size_t time = 0; time < born_.size(); ++time) {
      for (const auto [size, offset] : born_[time])
        *offset = arena.Allocate(size);
      for (const auto [size, offset] : dying_[time]) arena.Free(*offset, size);
    }
    return arena.size();
  }

 private:
  struct Entry {
    int64_t size;
    int64_t* offset;
  };

  std::vector<std::vector<Entry>> born_;
  std::vector<std::vector<Entry>> dying_;
};

class MemoryPlanner {
 public:
  MemoryPlanner(const Schedule& schedule, FusedParts parts)
      : schedule_(schedule),
        parts_(std::move(parts)),
        uses_(schedule.graph().value_count()) {
    for (const Binding& input : schedule.bindings().inputs)
      inputs_[{input.array, input.offset}] = input.value;
  }

  Program Plan(int64_t cache_floats) {
    NumberSteps();
    ExtendThroughViews();
    for (const Binding& output : schedule_.bindings().outputs) Place(output);
    ExtendThroughViews();
    OverwriteDeadInputs();
    for (const StepRange steps :
         FindGroups(schedule_, parts_[kRowsPart], cache_floats))
      PlanGroup(steps, cache_floats);
    Allocate();
    return Finish();
  }

 private:
  // Times count the steps of all parts, with one more at the end of each part
  // for the copies to outputs.
  struct Use {
    Value value;
    int written = -1;
    int last_read = -1;
    // Whether the last step to read it could also write to it.
    bool read_in_place = false;
    std::optional<Address> address;  // Only if it owns its memory.
    Use* host = nullptr;  // The value whose memory it has taken over.
  };

  Use& UseOf(Value value) { return uses_[value.id()]; }

  void Read(Value value, int time, bool in_place) {
    Use& use = UseOf(value);
    if (time < use.last_read) return;
    use.read_in_place = in_place && (time > use.last_read || use.read_in_place);
    use.last_read = time;
  }

  void NumberSteps() {
    int time = 0;
    for (const Part part : {kBefore, kRowsPart, kAfter}) {
      starts_[part] = time;
      ends_[part] = time + static_cast<int>(parts_[part].size());
      for (const FusedNodes& step : parts_[part]) {
        for (const Value& input : step.in) {
          Read(input, time,
               step.elementwise ||
                   (step.overwrites_activated && &input == &step.in.back()));
        }
        for (const Value output : step.out) {
          UseOf(output).value = output;
          UseOf(output).written = time;
        }
        ++time;
      }
      ++time;
    }
  }

  // Reading a view, or what overwrote an input, reads the memory behind it.
  void ExtendThroughViews() {
    for (const Part part : {kAfter, kRowsPart, kBefore}) {
      for (const Node* each : std::views::reverse(schedule_.nodes(part))) {
        const Node& node = *each;
        const auto extend = [&](Value input, size_t output) {
          Read(input, UseOf(node.outputs[output]).last_read, false);
        };
        if (schedule_.is_view(node)) {
          for (const Value input : node.inputs) extend(input, 0);
        }
        for (size_t i = 0; i < node.op->overwrites.size(); ++i) {
          if (const int input = node.op->overwrites[i]; input > 0)
            extend(node.inputs[input], i);
        }
      }
    }
  }

  // Only the last part changes an input, since a run may be given up before it.
  bool CanOverwrite(const Use& input, int time) const {
    return time >= starts_[kAfter] &&
           (input.last_read < time ||
            (input.last_read == time && input.read_in_place));
  }

  void Place(const Binding& output) {
    const Value value = output.value;
    CHECK(!value.packing());
    const Address to = {Address::kArray, output.array, output.offset,
                        value.has_rows() ? value.count() : 0};
    const auto replaced = inputs_.find({output.array, output.offset});
    const Use* const old =
        replaced == inputs_.end() ? nullptr : &UseOf(replaced->second);
    CHECK(old == nullptr ||
          (!value.has_rows() && value.count() == replaced->second.count() &&
           !schedule_.is_output(replaced->second)));
    if (const Home& home = schedule_.home(value); home.kind == Home::kOwner) {
      Use& owner = uses_[home.id];
      const bool free = old == nullptr || CanOverwrite(*old, owner.written);
      if (free && !owner.address && owner.value.count() == value.count()) {
        owner.address = to;
        return;
      }
    }
    const Part part = value.has_rows() ? kRowsPart : kAfter;
    Read(value, ends_[part], /*in_place=*/false);
    copies_[part].emplace_back(value, to);
  }

  // Whether it needs memory in the workspace, and has none yet.
  bool NeedsPlace(const Use& use) const {
    return use.written >= 0 && !use.address && use.host == nullptr &&
           schedule_.home(use.value) == Home{Home::kOwner, use.value.id()};
  }

  Use& HostOf(Use& use) { return use.host == nullptr ? use : *use.host; }

  // A result that takes the place of an input is written to lines that are in
  // the cache already, and keeps other lines from being evicted.
  void OverwriteDeadInputs() {
    for (const FusedNodes& step : parts_[kRowsPart]) {
      for (const Value output : step.out) {
        Use& use = UseOf(output);
        if (!output.has_rows() || !NeedsPlace(use)) continue;
        const auto dead = std::ranges::find_if(step.in, [&](Value input) {
          Use& own = UseOf(input);
          return input.has_rows() && input.count() == output.count() &&
                 input.packing() == output.packing() && own.read_in_place &&
                 HostOf(own).last_read == use.written &&
                 own.last_read == use.written && NeedsPlace(HostOf(own));
        });
        if (dead == step.in.end()) continue;
        UseOf(*dead).read_in_place = false;
        use.host = &HostOf(UseOf(*dead));
        use.host->last_read = std::max(use.written, use.last_read);
      }
    }
  }

  // The values that live and die within the group get an arena of their own.
  // Any other that it touches must last through all of it, since its steps take
  // turns.
  void PlanGroup(StepRange steps, int64_t cache_floats) {
    const int first = starts_[kRowsPart] + static_cast<int>(steps.begin);
    const int last = starts_[kRowsPart] + static_cast<int>(steps.end) - 1;
    const auto own = absl::MakeConstSpan(parts_[kRowsPart])
                         .subspan(steps.begin, steps.end - steps.begin);
    Timetable inner(own.size());
    for (const FusedNodes& step : own) {
      for (const Value output : step.out) {
        Use& use = UseOf(output);
        if (!NeedsPlace(use)) continue;
        if (use.last_read > last) {
          use.written = first;
          continue;
        }
        use.address = {.space = Address::kGroup};
        inner.Add(use.written - first,
                  std::max(use.written, use.last_read) - first,
                  use.value.count(), use.address->offset);
      }
    }
    for (const FusedNodes& step : own) {
      for (const Value input : step.in) {
        const Home& home = schedule_.home(input);
        if (home.kind != Home::kOwner) continue;
        Use& owner = HostOf(uses_[home.id]);
        owner.last_read = std::max(owner.last_read, last);
      }
    }
    const int64_t row_floats = inner.Allocate(kRowAlignment);
    program_.groups.push_back(
        {.begin = steps.begin,
         .end = steps.end,
         .rows = RowsInCache(own, row_floats, cache_floats),
         .row_floats = row_floats});
  }

  // The rows' steps may run again for another chunk. What they read stays as it
  // is, since nothing without rows is allocated until they are done. Work on
  // totals is the exception, and a program that has any takes no chunks.
  void Allocate() {
    Timetable fixed(ends_[kAfter] + 1);
    Timetable rows(ends_[kAfter] + 1);
    for (Use& use : uses_) {
      if (!NeedsPlace(use)) continue;
      const bool has_rows = use.value.has_rows();
      use.address = {.space = has_rows ? Address::kRows : Address::kFixed,
                     .row_floats = has_rows ? use.value.count() : 0};
      (has_rows ? rows : fixed)
          .Add(use.written, std::max(use.written, use.last_read),
               use.value.room(), use.address->offset);
    }
    for (Group& group : program_.groups) {
      if (group.row_floats == 0) continue;
      rows.Add(starts_[kRowsPart] + group.begin,
               starts_[kRowsPart] + group.end - 1, group.row_floats,
               group.offset);
    }
    program_.fixed_floats = fixed.Allocate(kFixedAlignment);
    program_.row_floats = rows.Allocate(kRowAlignment);
  }

  // Until now a group's bounds have counted the exchanges as steps.
  void FinishGroups() {
    const std::vector<FusedNodes>& steps = parts_[kRowsPart];
    size_t at = 0;
    size_t exchanges = 0;
    int64_t first_sum = program_.sum_floats;
    const auto advance_to = [&](size_t end) {
      for (; at < end; ++at) {
        exchanges += steps[at].is_exchange;
        if (steps[at].is_exchange ||
            steps[at].out[0].scope() != Scope::kLaneSum)
          continue;
        const Home& home = schedule_.home(steps[at].out[0]);
        if (home.kind != Home::kSums) continue;
        CHECK_LT(home.offset, first_sum);
        first_sum = home.offset;
      }
    };
    for (Group& group : program_.groups) {
      advance_to(group.begin);
      const int64_t end_of_sums = first_sum;
      advance_to(group.end);
      group.begin -= exchanges;
      group.end -= exchanges;
      group.first_sum = first_sum;
      group.sum_floats = end_of_sums - first_sum;
    }
  }

  Address AddressOf(Value value) {
    const Home& home = schedule_.home(value);
    switch (home.kind) {
      case Home::kArray:
        return {Address::kArray, home.id, home.offset,
                value.has_rows() ? value.count() : 0};
      case Home::kSums:
        return {.space = Address::kSums, .offset = home.offset};
      case Home::kStatistics:
        return {Address::kStatistics, home.id, home.offset};
      case Home::kOwner:
        break;
    }
    const Use& owner = HostOf(uses_[home.id]);
    CHECK(owner.address.has_value());
    Address address = *owner.address;
    address.offset += home.offset;
    return address;
  }

  void FindPacking(const FusedNodes& fused, Step& step) {
    Packing packing = fused.out[0].packing();
    for (const Value input : fused.in) {
      if (input.packing()) packing = input.packing();
    }
    if (!packing) return;
    step.packing = static_cast<int>(std::ranges::find(packings_, packing) -
                                    packings_.begin());
    step.counts_tokens = step.packing == std::ssize(packings_);
    if (!step.counts_tokens) return;
    CHECK(fused.out[0].node().op == &kPackTokens);
    packings_.push_back(packing);
    program_.token_lengths.push_back(packing.length);
  }

  Program Finish() {
    program_.sum_floats = schedule_.sum_floats();
    for (const Node* node : schedule_.nodes(kRowsPart))
      program_.needs_whole_lanes |= node->outputs[0].scope() == Scope::kLane;
    for (const auto& [part, steps] : {std::pair(kBefore, &program_.before),
                                      std::pair(kRowsPart, &program_.rows),
                                      std::pair(kAfter, &program_.after)}) {
      for (FusedNodes& fused : parts_[part]) {
        if (fused.is_exchange) {
          const int exchange = program_.stages() - 1;
          program_.exchanges.push_back(
              {steps->size(), schedule_.exchange_floats(exchange)});
          continue;
        }
        Step& step =
            steps->emplace_back(std::move(fused.name), std::move(fused.launch));
        step.on_totals = fused.out[0].scope() == Scope::kBatch;
        FindPacking(fused, step);
        for (const Value input : fused.in) step.in.push_back(AddressOf(input));
        for (const Value out : fused.out) step.out.push_back(AddressOf(out));
      }
      for (const auto& [value, to] : copies_[part]) {
        const auto copy = [count = value.count()](const Call& call) {
          call.device.Launch(CopyArgs{.count = call.rows * count,
                                      .from = call.in[0],
                                      .to = call.out[0]});
        };
        steps->push_back({"copy", copy, {AddressOf(value)}, {to}});
      }
    }
    FinishGroups();
    return std::move(program_);
  }

  const Schedule& schedule_;
  FusedParts parts_;
  std::vector<Use> uses_;                            // For each value.
  std::map<std::pair<int, int64_t>, Value> inputs_;  // By array and offset.
  std::array<int, kPartCount> starts_ = {};
  std::array<int, kPartCount> ends_ = {};
  std::array<std::vector<std::pair<Value, Address>>, kPartCount> copies_;
  std::vector<Packing> packings_;
  Program program_;
};

}  // namespace

Program PlanMemory(const Schedule& schedule, FusedParts parts,
                   int64_t cache_floats) {
  return MemoryPlanner(schedule, std::move(parts)).Plan(cache_floats);
}

}  // namespace lockstep::graph

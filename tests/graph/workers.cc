#include "tests/graph/workers.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/base/lane_tree.h"
#include "common/graph/executor.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"
#include "glog/logging.h"

namespace lockstep::graph::test {
namespace {

// A part of the one block of memory that all workers have theirs in.
struct Region {
  int64_t start = 0;
  int64_t size = 0;
};

struct SimulatedWorker {
  LaneLayout layout;
  int64_t first_row = 0;
  Chunks chunks;
  std::vector<Region> arrays;
  Region workspace;
  Region sums;
  std::vector<Region> statistics;  // For each exchange.
  std::unique_ptr<Executor> executor;
};

class ClusterRun {
 public:
  ClusterRun(Device& device, const Compiled& compiled, const Cluster& cluster)
      : device_(device),
        compiled_(compiled),
        example_(compiled.example),
        cluster_(cluster) {
    const int lanes = example_.batch.lanes;
    for (int first = 0, lane = 0; lane < lanes; ++lane) {
      if (lane + 1 < lanes && (cluster.cuts >> lane) % 2 == 0) continue;
      AddWorker({first, lane + 1 - first});
      first = lane + 1;
    }
    block_ = Mirror<float>(device, block_size_);
    keys_ = Mirror<uint64_t>(device, std::ssize(example_.row_keys));
    CHECK(device.Wait().ok());
  }

  std::vector<Floats> Run() {
    std::ranges::copy(example_.row_keys, keys_.host().begin());
    keys_.Upload(keys_.size());
    std::ranges::fill(block_.host(), std::numeric_limits<float>::quiet_NaN());
    ForEachInput([](const Example::Input&, auto given, absl::Span<float> own) {
      std::ranges::copy(given, own.begin());
    });
    const Program& program = compiled_.program;
    for (int stage = 0; stage < program.stages(); ++stage) {
      RunPart(stage);
      // A step may be given up here, and so must not have changed any weight.
      ExpectInputsKept(/*except_replaced=*/false);
      if (stage + 1 == program.stages()) break;
      AddUp(program.exchanges[stage].floats,
            [&](const SimulatedWorker& worker) {
              return worker.statistics[stage];
            });
    }
    AddUp(program.sum_floats,
          [](const SimulatedWorker& worker) { return worker.sums; });
    RunPart(program.stages());
    ExpectInputsKept(/*except_replaced=*/true);
    for (const Region& gap : gaps_) {
      EXPECT_TRUE(std::ranges::all_of(OnHost(gap), [](float x) {
        return std::isnan(x);
      })) << "a step wrote outside its memory";
    }
    return Collect();
  }

 private:
  Region Reserve(int64_t size) {
    const Region region = {block_size_, size};
    gaps_.push_back({block_size_ + size, 32 - size % 16});
    block_size_ += size + gaps_.back().size;
    return region;
  }

  void AddWorker(LaneRange held) {
    const Program& program = compiled_.program;
    SimulatedWorker& worker = workers_.emplace_back(example_.batch);
    worker.first_row = example_.batch.Start(held.first);
    worker.layout.held = held;
    const int64_t rows = worker.layout.rows();
    worker.chunks = Chunks::Of(program, held, rows, cluster_.chunk_rows);
    worker.executor =
        std::make_unique<Executor>(device_, program, worker.chunks, held);
    for (const Type& array : compiled_.arrays) {
      worker.arrays.push_back(
          Reserve(ElementCount(array.shape) * (array.has_rows() ? rows : 1)));
    }
    worker.workspace = Reserve(worker.chunks.WorkspaceFloats(program));
    const int64_t subtrees = std::ssize(Subtrees(held));
    worker.sums = Reserve(program.sum_floats * subtrees);
    for (const Exchange& exchange : program.exchanges)
      worker.statistics.push_back(Reserve(exchange.floats * subtrees));
  }

  std::vector<float*> OnDevice(const std::vector<Region>& regions) const {
    std::vector<float*> starts;
    starts.reserve(regions.size());
    for (const Region& region : regions)
      starts.push_back(block_.on_device() + region.start);
    return starts;
  }

  absl::Span<float> OnHost(const Region& region) const {
    return block_.host().subspan(region.start, region.size);
  }
  absl::Span<float> OnHost(const SimulatedWorker& worker,
                           const Binding& binding) const {
    const Value value = binding.value;
    return OnHost(worker.arrays[binding.array])
        .subspan(binding.offset,
                 value.count() * (value.has_rows() ? worker.layout.rows() : 1));
  }

  // Visits each worker's copy of each input, with what it was given.
  void ForEachInput(absl::FunctionRef<void(const Example::Input&,
                                           absl::Span<const float> given,
                                           absl::Span<float> own)>
                        visit) const {
    for (const SimulatedWorker& worker : workers_) {
      for (size_t i = 0; i < example_.inputs.size(); ++i) {
        const Example::Input& input = example_.inputs[i];
        const absl::Span<float> own =
            OnHost(worker, compiled_.bindings.inputs[i]);
        const int64_t first =
            input.value.has_rows() ? worker.first_row * input.value.count() : 0;
        visit(input, {input.data.data() + first, own.size()}, own);
      }
    }
  }

  void ExpectInputsKept(bool except_replaced) const {
    ForEachInput([&](const Example::Input& input, auto given, auto own) {
      EXPECT_TRUE((except_replaced && input.replacement) ||
                  SameBits(given, own))
          << "v" << input.value.id() << " has changed";
    });
  }

  // Runs a stage or, one past the last, what follows the rows.
  void RunPart(int stage) {
    block_.Upload(block_size_);
    float* const block = block_.on_device();
    for (SimulatedWorker& worker : workers_) {
      const std::vector<float*> arrays = OnDevice(worker.arrays);
      const std::vector<float*> statistics = OnDevice(worker.statistics);
      const Memory memory = {arrays, block + worker.workspace.start,
                             block + worker.sums.start,
                             keys_.on_device() + worker.first_row, statistics};
      Executor& executor = *worker.executor;
      if (stage == compiled_.program.stages()) {
        executor.RunAfter(memory);
      } else {
        executor.RunStage(stage, memory, worker.layout);
      }
    }
    block_.Download(block_size_);
    CHECK_EQ(device_.Wait(), absl::OkStatus());
  }

  // Gives every worker the totals of `size` sums, which lie in its `region`.
  void AddUp(int64_t size,
             absl::FunctionRef<Region(const SimulatedWorker&)> region) {
    std::vector<SubtreeSum<float>> sums;
    for (const SimulatedWorker& worker : workers_) {
      float* next = OnHost(region(worker)).data();
      for (const LaneRange subtree : Subtrees(worker.layout.held))
        sums.push_back({subtree, std::exchange(next, next + size)});
    }
    CHECK_EQ(AddSiblings(absl::MakeSpan(sums), size), 1);
    for (size_t i = 1; i < workers_.size(); ++i)
      std::copy_n(sums[0].values, size, OnHost(region(workers_[i])).data());
  }

  std::vector<Floats> Collect() const {
    std::vector<Floats> results;
    for (const Binding& output : compiled_.bindings.outputs) {
      Floats& result = results.emplace_back();
      for (const SimulatedWorker& worker : workers_) {
        const absl::Span<float> own = OnHost(worker, output);
        if (output.value.has_rows() || result.empty()) {
          result.insert(result.end(), own.begin(), own.end());
        } else {
          EXPECT_TRUE(SameBits(result, own))
              << "workers disagree on v" << output.value.id();
        }
      }
    }
    return results;
  }

  Device& device_;
  const Compiled& compiled_;
  const Example& example_;
  const Cluster& cluster_;
  std::vector<SimulatedWorker> workers_;
  std::vector<Region> gaps_;  // One follows each region.
  int64_t block_size_ = 0;
  Mirror<float> block_;
  Mirror<uint64_t> keys_;
};

}  // namespace

Compiled::Compiled(const Example& example, const CompileOptions& options,
                   bool in_place)
    : example(example),
      description(absl::StrFormat("fuse %v, cache_floats %d, in place %v",
                                  options.fuse, options.cache_floats,
                                  in_place)),
      arrays({{{0}}}) {
  const auto bind = [&](Value value, bool is_weight) -> Binding {
    if (is_weight) {
      int64_t& end = arrays[0].shape[0];
      return {value, 0, std::exchange(end, end + value.count())};
    }
    arrays.push_back(value.type());
    return {value, static_cast<int>(arrays.size()) - 1};
  };
  std::vector<Binding> replacements;
  for (const Example::Input& input : example.inputs) {
    bindings.inputs.push_back(bind(input.value, !input.value.has_rows()));
    if (in_place && input.replacement) {
      replacements.emplace_back(bindings.inputs.back()).value =
          input.replacement;
    }
  }
  const std::vector<Value> results = example.Results();
  for (size_t i = 0; i + replacements.size() < results.size(); ++i)
    bindings.outputs.push_back(bind(results[i], false));
  std::ranges::copy(replacements, std::back_inserter(bindings.outputs));
  program = Compile(example.graph, bindings, options);
}

std::vector<Floats> RunOn(Device& device, const Compiled& compiled,
                          const Cluster& cluster) {
  return ClusterRun(device, compiled, cluster).Run();
}

std::vector<Floats> ReferenceResults(const Example& example) {
  return RunOn(*NewReferenceDevice(),
               Compiled(example, {.fuse = false}, /*in_place=*/false));
}

testing::AssertionResult GivesBits(const std::vector<Floats>& expected,
                                   Device& device, const Compiled& compiled,
                                   const Cluster& cluster) {
  const std::vector<Floats> actual = RunOn(device, compiled, cluster);
  for (size_t i = 0; i < actual.size(); ++i) {
    for (size_t j = 0; j < actual[i].size(); ++j) {
      if (SameBits({&actual[i][j], 1}, {&expected.at(i).at(j), 1})) continue;
      return testing::AssertionFailure() << absl::StrFormat(
                 "element %d of v%d is %.9g, not %.9g, on %s with %s, cuts "
                 "%#x and chunks of %d rows",
                 j, compiled.bindings.outputs[i].value.id(), actual[i][j],
                 expected[i][j], device.Description(), compiled.description,
                 cluster.cuts, cluster.chunk_rows);
    }
  }
  return testing::AssertionSuccess();
}

// A NaN equals nothing here, since it is what unwritten memory holds.
bool SameBits(absl::Span<const float> a, absl::Span<const float> b) {
  return std::ranges::equal(a, b, [](float x, float y) {
    return x == y && std::signbit(x) == std::signbit(y);
  });
}

}  // namespace lockstep::graph::test

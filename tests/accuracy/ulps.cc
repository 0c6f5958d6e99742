// The program behind `./dev ulps`. It measures each formula on every float, and
// Pow on seeded pairs too, and exits with 1 if a stated bound is broken.
#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "tests/accuracy/measure.h"

namespace lockstep::accuracy {
namespace {

constexpr uint64_t kPowPairs = uint64_t{1} << 30;
constexpr uint64_t kChunks = 1024;

// A line of the table. `measure` takes a range of the `count` cases.
struct Check {
  std::string name;
  double bound;
  uint64_t count;
  std::function<WorstError(uint64_t begin, uint64_t end)> measure;
  bool has_y = false;
};

std::vector<Check> AllChecks() {
  std::vector<Check> checks;
  for (const Formula& formula : Formulas()) {
    checks.push_back({std::string(formula.name), formula.bound, kFloatCount,
                      [&formula](uint64_t begin, uint64_t end) {
                        return Measure(formula, begin, end);
                      }});
  }
  checks.push_back({"pow", kPowBound, kPowPairs, MeasurePowPairs, true});
  return checks;
}

WorstError MeasureOnThreads(const Check& check, int thread_count) {
  std::vector<WorstError> chunks(kChunks);
  std::atomic<uint64_t> next = 0;
  std::vector<std::thread> threads(thread_count);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (uint64_t i = next++; i < kChunks; i = next++) {
        chunks[i] = check.measure(check.count * i / kChunks,
                                  check.count * (i + 1) / kChunks);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  WorstError worst;
  for (const WorstError& chunk : chunks) worst.Merge(chunk);
  return worst;
}

// Returns whether every bound holds.
bool PrintTable(const std::vector<Check>& checks, int threads) {
  std::printf("%-14s %10s %6s %10s %-6s  %s\n", "function", "cases", "bound",
              "worst ulps", "", "at");
  bool all_hold = true;
  for (const Check& check : checks) {
    const WorstError worst = MeasureOnThreads(check, threads);
    const bool holds = worst.ulps <= check.bound;
    all_hold = all_hold && holds;
    std::printf("%-14s %10" PRIu64 " %6g %10.5f %-6s  %.9g", check.name.c_str(),
                worst.count, check.bound, worst.ulps, holds ? "ok" : "BROKEN",
                worst.x);
    if (check.has_y) std::printf(", %.9g", worst.y);
    std::printf("\n");
    std::fflush(stdout);
  }
  return all_hold;
}

int Usage(const std::vector<Check>& checks) {
  std::fprintf(stderr, "usage: ulps [--threads N] [FUNCTION...]\nfunctions:");
  for (const Check& check : checks)
    std::fprintf(stderr, " %s", check.name.c_str());
  std::fprintf(stderr, "\n");
  return 2;
}

int Main(const std::vector<std::string_view>& arguments) {
  const std::vector<Check> all = AllChecks();
  std::vector<Check> chosen;
  int threads = std::max<int>(1, std::thread::hardware_concurrency());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--threads" && i + 1 < arguments.size()) {
      if (!absl::SimpleAtoi(arguments[++i], &threads) || threads < 1)
        return Usage(all);
    } else {
      const auto check = std::ranges::find(all, arguments[i], &Check::name);
      if (check == all.end()) return Usage(all);
      chosen.push_back(*check);
    }
  }
  return PrintTable(chosen.empty() ? all : chosen, threads) ? 0 : 1;
}

}  // namespace
}  // namespace lockstep::accuracy

int main(int argc, char** argv) {
  return lockstep::accuracy::Main({argv + 1, argv + argc});
}

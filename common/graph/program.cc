#include "common/graph/program.h"

#include "common/graph/passes/fusion.h"
#include "common/graph/passes/memory_plan.h"
#include "common/graph/passes/schedule.h"
#include "glog/logging.h"

namespace lockstep::graph {

Program Compile(const Graph& graph, const Bindings& bindings,
                const CompileOptions& options) {
  CHECK(graph.status().ok()) << graph.status();
  const Schedule schedule(graph, bindings);
  return PlanMemory(schedule, Fuse(schedule, options.fuse),
                    options.cache_floats);
}

}  // namespace lockstep::graph

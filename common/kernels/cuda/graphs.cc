#include "common/kernels/cuda/graphs.h"

#include <cuda_runtime_api.h>

namespace lockstep::cuda {
namespace {

class Graph final : public Recording {
 public:
  explicit Graph(size_t& kept_kernels) : kept_kernels_(kept_kernels) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() override {
    if (captured()) cudaGraphExecDestroy(executable_);
    kept_kernels_ -= kernels_;
  }

  bool captured() const { return executable_ != nullptr; }

  void Capture(Queue& queue, absl::FunctionRef<void()> calls) {
    // This mode lets other threads allocate for their own devices meanwhile.
    if (!queue.Note(cudaStreamBeginCapture(queue.stream,
                                           cudaStreamCaptureModeThreadLocal)))
      return;
    calls();
    cudaGraph_t graph = nullptr;
    if (queue.Note(cudaStreamEndCapture(queue.stream, &graph)) &&
        queue.Note(cudaGraphGetNodes(graph, nullptr, &kernels_))) {
      kept_kernels_ += kernels_;
      queue.Note(cudaGraphInstantiate(&executable_, graph));
    }
    if (graph != nullptr) cudaGraphDestroy(graph);
  }

  void Launch(Queue& queue) {
    if (queue.ok()) queue.Note(cudaGraphLaunch(executable_, queue.stream));
  }

 private:
  size_t& kept_kernels_;
  size_t kernels_ = 0;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace

void Graphs::Replay(Queue& queue, std::unique_ptr<Recording>& recording,
                    absl::FunctionRef<void()> calls) {
  if (!queue.ok()) return;
  if (recording == nullptr) {
    recording = std::make_unique<Graph>(kept_kernels_);
    return calls();
  }
  auto& graph = static_cast<Graph&>(*recording);
  if (!graph.captured()) {
    if (kept_kernels_ >= kMaxKeptKernels) return calls();
    graph.Capture(queue, calls);
  }
  graph.Launch(queue);
}

}  // namespace lockstep::cuda

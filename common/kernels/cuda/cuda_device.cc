#include "common/kernels/cuda/cuda_device.h"

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/kernels/cuda/dispatch.h"
#include "common/kernels/cuda/graphs.h"
#include "common/kernels/cuda/queue.h"

namespace lockstep {
namespace {

class CudaDevice final : public Device {
 public:
  // Wait() says whether it worked.
  CudaDevice(const CudaOptions& options, const cudaDeviceProp& properties)
      : index_(options.index),
        name_(properties.name),
        queue_{.multiprocessors = options.multiprocessors.value_or(
                   properties.multiProcessorCount),
               .max_shared_bytes = properties.sharedMemPerBlockOptin,
               .tile = options.tile} {
    Select();
    queue_.Note(
        cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking));
    queue_.Note(cudaStreamCreateWithFlags(&uploads_, cudaStreamNonBlocking));
    queue_.Note(cudaEventCreateWithFlags(&uploaded_, cudaEventDisableTiming));
    queue_.scratch =
        static_cast<float*>(Allocate(Memory::kDevice, kScratchBytes));
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;

  ~CudaDevice() override {
    Free(Memory::kDevice, queue_.scratch, kScratchBytes);
    if (uploaded_ != nullptr) cudaEventDestroy(uploaded_);
    if (uploads_ != nullptr) cudaStreamDestroy(uploads_);
    if (queue_.stream != nullptr) cudaStreamDestroy(queue_.stream);
  }

  std::string Description() const override {
    return absl::StrFormat("%s, cuda:%d", name_, index_);
  }

  bool SharesHostMemory() const override { return false; }

  std::optional<int64_t> FreeBytes() override {
    size_t free = 0;
    size_t total = 0;
    // After a failure there is no answer, and Wait() gives the cause.
    if (!Select() || !queue_.Note(cudaMemGetInfo(&free, &total)))
      return std::nullopt;
    return free;
  }

  void* Allocate(Memory memory, size_t bytes) override {
    if (bytes == 0 || !Select()) return nullptr;
    void* const data = memory == Memory::kDevice ? AllocateOnGpu(bytes)
                                                 : AllocateOnHost(bytes);
    if (data != nullptr) {
      Allocated(memory) += bytes;
    } else if (queue_.error == cudaErrorMemoryAllocation) {
      shortage_ =
          absl::StrFormat("the model and a batch need over %d MiB of %s memory",
                          (Allocated(memory) + bytes) >> 20,
                          memory == Memory::kDevice ? "GPU" : "pinned host");
    }
    return data;
  }

  void Free(Memory memory, void* data, size_t bytes) override {
    Drain();
    if (data == nullptr) return;
    queue_.Note(memory == Memory::kDevice ? cudaFree(data)
                                          : cudaFreeHost(data));
    Allocated(memory) -= bytes;
  }

  void Upload(const void* from, void* to, size_t bytes) override {
    if (bytes == 0 || !Select()) return;
    queue_.Note(
        cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, uploads_));
    uploading_ = true;
  }

  void Download(const void* from, void* to, size_t bytes) override {
    if (bytes == 0 || !Ready().ok()) return;
    queue_.Note(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost,
                                queue_.stream));
  }

  absl::Status Wait() override {
    Drain();
    if (queue_.ok()) return absl::OkStatus();
    if (queue_.error == cudaErrorMemoryAllocation) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "out of memory on %s: %s; lower batch_size, make the layers smaller, "
          "or stop other programs that use the GPU",
          Description(), shortage_));
    }
    return absl::InternalError(absl::StrFormat(
        "%s failed: %s (%s)", Description(), cudaGetErrorString(queue_.error),
        cudaGetErrorName(queue_.error)));
  }

  void Replay(std::unique_ptr<Recording>& recording,
              absl::FunctionRef<void()> calls) override {
    graphs_.Replay(Ready(), recording, calls);
  }

  void Launch(const Kernel& kernel) override {
    cuda::Dispatch(Ready(), kernel);
  }

 private:
  static constexpr size_t kScratchBytes = cuda::kScratchFloats * sizeof(float);

  // CUDA's current GPU belongs to the thread, and any thread may call. Returns
  // whether the device is still sound.
  bool Select() { return queue_.Note(cudaSetDevice(index_)); }

  // The queue, set to run its next work after the uploads so far.
  cuda::Queue& Ready() {
    if (Select() && uploading_) {
      queue_.Note(cudaEventRecord(uploaded_, uploads_));
      queue_.Note(cudaStreamWaitEvent(queue_.stream, uploaded_));
      uploading_ = false;
    }
    return queue_;
  }

  // Also after a failure, since earlier work may still be using memory.
  void Drain() {
    Select();
    if (uploads_ != nullptr) queue_.Note(cudaStreamSynchronize(uploads_));
    if (queue_.stream != nullptr)
      queue_.Note(cudaStreamSynchronize(queue_.stream));
    uploading_ = false;
  }

  void* AllocateOnGpu(size_t bytes) {
    void* data = nullptr;
    if (!queue_.Note(cudaMalloc(&data, bytes))) return nullptr;
    // As an upload, so that it precedes later uploads as well as kernels.
    queue_.Note(cudaMemsetAsync(data, 0, bytes, uploads_));
    uploading_ = true;
    return data;
  }

  void* AllocateOnHost(size_t bytes) {
    // Trying to pin more than there is can get the process killed.
    const auto installed =
        static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    void* data = nullptr;
    queue_.Note(staging_bytes_ + bytes > installed
                    ? cudaErrorMemoryAllocation
                    : cudaMallocHost(&data, bytes));
    return queue_.ok() ? std::memset(data, 0, bytes) : nullptr;
  }

  size_t& Allocated(Memory memory) {
    return memory == Memory::kDevice ? gpu_bytes_ : staging_bytes_;
  }

  const int index_;
  const std::string name_;
  cuda::Queue queue_;
  cuda::Graphs graphs_;
  cudaStream_t uploads_ = nullptr;
  cudaEvent_t uploaded_ = nullptr;
  bool uploading_ = false;  // Whether the queue has yet to wait for an upload.
  size_t gpu_bytes_ = 0;
  size_t staging_bytes_ = 0;
  std::string shortage_ = "CUDA has no room left for its own use";
};

absl::Status Refusal(std::string_view cause_and_fix) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "cannot use cuda: %s, or use --device cpu", cause_and_fix));
}

absl::Status CheckGpuExists(int index) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) {
    return Refusal(
        "this machine has no NVIDIA driver (libcuda.so.1); install one (in a "
        "container, pass the GPU through)");
  }
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    return Refusal(absl::StrFormat(
        "the NVIDIA driver supports CUDA %d.%d and this build needs %d; update "
        "the driver",
        driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (error != cudaSuccess) {
    return Refusal(
        absl::StrFormat("the NVIDIA driver offers no GPU (%s); check "
                        "nvidia-smi and CUDA_VISIBLE_DEVICES",
                        cudaGetErrorString(error)));
  }
  if (index >= count) {
    return Refusal(absl::StrFormat(
        "there is no GPU %d, since this machine shows %d; choose up to cuda:%d",
        index, count, count - 1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(
    const CudaOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckGpuExists(options.index));
  cudaDeviceProp properties = {};
  cudaError_t error = cudaGetDeviceProperties(&properties, options.index);
  if (error == cudaSuccess) error = cudaSetDevice(options.index);
  if (error == cudaSuccess) error = cuda::FindKernels();
  if (error == cudaErrorNoKernelImageForDevice ||
      error == cudaErrorInvalidDeviceFunction) {
    return Refusal(absl::StrFormat(
        "this build has no code for the %s, of compute capability %d.%d; from "
        "8.0 on, add it to CMAKE_CUDA_ARCHITECTURES and build again",
        properties.name, properties.major, properties.minor));
  }
  if (error != cudaSuccess) {
    return Refusal(
        absl::StrFormat("GPU %d does not start (%s); check nvidia-smi",
                        options.index, cudaGetErrorString(error)));
  }
  auto device = std::make_unique<CudaDevice>(options, properties);
  ABSL_RETURN_IF_ERROR(device->Wait());
  return device;
}

}  // namespace lockstep

// The interface between the layers of common/nn and the hardware. cpu/ and
// cuda/ implement it, and devices.h opens one by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/kernels/arguments.h"
#include "common/kernels/extra_kernels.h"

namespace lockstep {

// Kernel calls that a device has kept so that it can repeat them cheaply.
class Recording {
 public:
  virtual ~Recording() = default;
};

// Memory and the kernels that work on it. All devices give the same bits;
// arguments.h specifies them.
//
// Calls take effect in order, but may return before they have. A failure is
// kept and reported by the next Wait(). Sizes may be zero. One thread at a time
// may use a device, and its memory must be freed before it is destroyed.
class Device {
 public:
  enum class Memory {
    kDevice,   // For kernels.
    kStaging,  // For the host, and as the host's end of a copy.
  };

  virtual ~Device() = default;

  virtual std::string Description() const = 0;

  // Whether kernels can work on staging memory, so that nothing needs copying.
  virtual bool SharesHostMemory() const = 0;

  // Returns zeroed memory. When there is none left it returns null, and Wait()
  // fails from then on: check that before calling a kernel.
  virtual void* Allocate(Memory memory, size_t bytes) = 0;
  virtual void Free(Memory memory, void* data, size_t bytes) = 0;

  // May run alongside earlier kernels, which therefore must not use `to`.
  // Later kernels see the result. Leave `from` alone until Wait().
  virtual void Upload(const void* from, void* to, size_t bytes) = 0;

  // Follows earlier kernels. `to` is ready after Wait().
  virtual void Download(const void* from, void* to, size_t bytes) = 0;

  virtual absl::Status Wait() = 0;

  // Has the effect of `calls`, which may call only kernels. The device may keep
  // them in `recording` and skip `calls` from then on, so pass one recording
  // only with calls whose arguments never change.
  virtual void Replay(std::unique_ptr<Recording>& recording,
                      absl::FunctionRef<void()> calls) = 0;

  virtual void MatMul(const MatMulArgs& args) = 0;
  virtual void WeightGradient(const WeightGradientArgs& args) = 0;
  virtual void Pad(const PadArgs& args) = 0;
  virtual void Pool(const Pooling& pooling, const float* x, float* y) = 0;
  virtual void PoolBackward(const PoolBackwardArgs& args) = 0;

  // y = back(Activate(x)), for `count` elements.
  virtual void Map(int64_t count, const float* x, Activation activation,
                   ActivationGradient activation_gradient, float* y) = 0;

  // For each row: e = Exp(x - max), with max a fold of Larger from the first
  // column; y = e / s, with s the sum of e in order from +0.
  virtual void Softmax(int64_t rows, int64_t width, const float* x,
                       float* y) = 0;

  // For each row: dx = back(y * (dy - chain of y * dy)).
  virtual void SoftmaxBackward(int64_t rows, int64_t width, const float* y,
                               const float* dy,
                               ActivationGradient activation_gradient,
                               float* dx) = 0;

  virtual void Dropout(const DropoutArgs& args) = 0;
  virtual void ComputeLoss(const LossArgs& args) = 0;
  virtual void Update(const UpdateArgs& args) = 0;
  virtual void LstmForward(const LstmForwardArgs& args) = 0;
  virtual void LstmBackward(const LstmBackwardArgs& args) = 0;

  // The kernels of extra_kernels.h, or null on a device that lacks them.
  virtual ExtraKernels* extra() { return nullptr; }
};

}  // namespace lockstep

// A thread that runs tasks one at a time, in the order in which they came.
#pragma once

#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/notification.h"
#include "common/os/mailbox.h"

namespace lockstep::coordinator {

// Thread-safe.
class TaskThread {
 public:
  TaskThread()
      : thread_([this] {
          while (auto task = tasks_.Take()) (*task)();
        }) {}
  ~TaskThread() { Finish(); }

  // A task that is posted after Finish() has begun is dropped.
  void Post(absl::AnyInvocable<void()> task) { tasks_.Post(std::move(task)); }

  // Returns once `task` has run. Do not call it from a task, or after Finish().
  void Run(absl::FunctionRef<void()> task) {
    absl::Notification done;
    Post([&] {
      task();
      done.Notify();
    });
    done.WaitForNotification();
  }

  // Runs the tasks that are waiting, and ends the thread. Only the owner may
  // call it.
  void Finish() {
    tasks_.Close();
    if (thread_.joinable()) thread_.join();
  }

 private:
  Mailbox<absl::AnyInvocable<void()>> tasks_;
  std::thread thread_;
};

}  // namespace lockstep::coordinator

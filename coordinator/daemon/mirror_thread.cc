#include "coordinator/daemon/mirror_thread.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// The least time between attempts, since each costs a store some requests.
constexpr absl::Duration kRest = absl::Seconds(1);
constexpr absl::Duration kRestAfterFailure = absl::Seconds(3);
// Epochs and incidents wait this long for a checkpoint to go with.
constexpr absl::Duration kHistoryDelay = absl::Seconds(30);
// Even without a change, it looks this often whether the mirror is whole.
constexpr absl::Duration kCheckInterval = absl::Minutes(10);

std::string AsideText(const std::string& uri) {
  return absl::StrCat(
      "the mirror belongs to another coordinator, so this one copies its runs "
      "to ",
      uri, "; give that as the mirror to get them back");
}

}  // namespace

MirrorThread::MirrorThread(Mirror mirror, SharedCore& core)
    : mirror_(std::move(mirror)),
      core_(core),
      behind_since_(absl::Now()),
      thread_([this] { Run(); }) {}

void MirrorThread::MarkBehind(absl::Time now) {
  behind_since_ = behind_since_.value_or(now);
  waiting_since_ = waiting_since_.value_or(now);
}

void MirrorThread::Note(absl::Span<const v1::JournalRecord> records) {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(mutex_);
  for (const v1::JournalRecord& record : records) {
    runs_.insert(record.run());
    const bool can_wait = record.has_epoch() || record.has_incident();
    due_ = std::min(due_, can_wait ? now + kHistoryDelay : now);
    MarkBehind(now);
  }
  changed_.SignalAll();
}

void MirrorThread::Report(MetricList& list) const {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(mutex_);
  list.Add("lockstep_mirror_lag_seconds",
           "The age of the oldest change that the mirror lacks.",
           absl::ToDoubleSeconds(now - behind_since_.value_or(now)));
  list.Add("lockstep_mirror_aside",
           "1 if another coordinator has the mirror, so that this one copies "
           "to a subfolder.",
           aside_.empty() ? 0 : 1);
}

std::optional<absl::Status> MirrorThread::Finish(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  const absl::MutexLock lock(mutex_);
  // One more attempt shows whether the mirror is still whole, and still ours.
  if (!std::exchange(finishing_, true)) MarkBehind(absl::Now());
  changed_.SignalAll();
  while (behind_since_ && last_word_.ok()) {
    if (changed_.WaitWithDeadline(&mutex_, deadline)) return std::nullopt;
  }
  if (!last_word_.ok()) {
    return absl::AbortedError(absl::StrCat(
        "the mirror lacks the latest changes, so keep the state folder: ",
        last_word_.message()));
  }
  return aside_.empty() ? absl::OkStatus()
                        : absl::AbortedError(AsideText(aside_));
}

void MirrorThread::Stop() {
  {
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    changed_.SignalAll();
  }
  if (thread_.joinable()) thread_.join();
}

std::optional<std::set<RunId>> MirrorThread::WaitForWork() {
  const absl::MutexLock lock(mutex_);
  while (!stopping_ && last_word_.ok()) {
    const absl::Time start = finishing_ && behind_since_
                                 ? absl::InfinitePast()
                                 : std::max(due_, rested_);
    if (start > absl::Now()) {
      changed_.WaitWithDeadline(&mutex_, start);
      continue;
    }
    due_ = absl::Now() + kCheckInterval;
    waiting_since_.reset();
    return std::exchange(runs_, {});
  }
  return std::nullopt;
}

void MirrorThread::Run() {
  const auto view = [this](absl::FunctionRef<void(const RunTable&)> look) {
    core_.BetweenDecisions(look);
  };
  while (std::optional<std::set<RunId>> runs = WaitForWork()) {
    const absl::Status status = mirror_.Sync(view, *std::move(runs));
    Tell(status);
    const absl::MutexLock lock(mutex_);
    if (status.ok()) aside_ = mirror_.is_aside() ? mirror_.uri() : "";
    rested_ = absl::Now() + (status.ok() ? kRest : kRestAfterFailure);
    if (status.ok()) {
      behind_since_ = waiting_since_;
    } else {
      due_ = rested_;
      if (finishing_) last_word_ = status;
    }
    changed_.SignalAll();
  }
}

// Says once for each trouble, and to each run, what it is.
void MirrorThread::Tell(const absl::Status& status) {
  const std::string trouble = !status.ok()         ? "failure"
                              : mirror_.is_aside() ? mirror_.uri()
                                                   : "";
  std::string text = "the mirror is up to date again";
  if (!status.ok()) {
    text =
        absl::StrCat("the mirror is falling behind, while training goes on: ",
                     status.message());
  } else if (mirror_.is_aside()) {
    text = AsideText(mirror_.uri());
  }
  if (std::exchange(told_about_, trouble) != trouble) {
    LOG(WARNING) << text;
    told_.clear();
  }
  if (trouble.empty()) return;
  core_.Tell([&](Core& core) {
    Effects effects;
    for (const auto& [id, run] : core.runs().all()) {
      if (run.active() && told_.insert(id).second)
        core.context().RecordIncident(id, text, effects);
    }
    return effects;
  });
}

}  // namespace lockstep::coordinator

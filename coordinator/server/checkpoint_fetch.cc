#include "coordinator/server/checkpoint_fetch.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/job/run_state.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/state/run_commands.h"

namespace lockstep::coordinator {
namespace {

// After this long without a new checkpoint, an older one is sent.
constexpr absl::Duration kFreshCheckpointWait = absl::Seconds(60);

std::string LatestName(const Core& core, RunId id) {
  const auto run = core.runs().all().find(id);
  return run != core.runs().all().end() && run->second.LatestCheckpoint()
             ? run->second.LatestCheckpoint()->file()
             : "";
}

absl::StatusOr<RunId> AwaitFreshCheckpoint(Daemon& daemon,
                                           const v1::RunRequest& request) {
  RunId id = 0;
  std::string before;
  ABSL_RETURN_IF_ERROR(daemon.core().Change([&](Core& core)
                                                -> absl::StatusOr<Effects> {
    ABSL_ASSIGN_OR_RETURN(const StoredRun* run,
                          core.runs().Find(request.run()));
    if (request.has_unique_id() &&
        request.unique_id() != run->submitted.lineage()) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "%s is now another run; was the coordinator restored from a backup?",
          RunName(run->id)));
    }
    id = run->id;
    before = LatestName(core, id);
    if (request.epoch() == 0) core.RequestCheckpoint(id);
    return Effects();
  }));
  const auto has_come = [&](const Core& core) {
    return request.epoch() != 0 || !core.IsLive(id) ||
           LatestName(core, id) != before;
  };
  // A large one may well take longer, once it has begun to arrive.
  while (!daemon.core().WaitUntil(has_come, kFreshCheckpointWait) &&
         daemon.core().Inspect(
             [&](const Core& core) { return core.IsSaving(id); })) {
  }
  return id;
}

// Returns the checkpoints that end `epoch`, or all if that is 0, newest first.
absl::StatusOr<std::vector<v1::Checkpoint>> Candidates(const Core& core,
                                                       const StoredRun& run,
                                                       int64_t epoch) {
  std::vector<v1::Checkpoint> candidates;
  for (const v1::Checkpoint& checkpoint :
       run.checkpoints | std::views::reverse) {
    const v1::EpochReport* const ended = run.EpochOf(checkpoint);
    if (epoch == 0 || (ended && ended->epoch() == epoch))
      candidates.push_back(checkpoint);
  }
  if (epoch == 0 && run.submitted.start().has_state())
    candidates.push_back(run.submitted.start());
  if (!candidates.empty()) return candidates;
  if (epoch == 0) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has no model: it is %s, and has saved no checkpoint",
        RunName(run.id), StateName(core.Describe(run).state())));
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s has no checkpoint from the end of epoch %d; checkpoint.every_epochs "
      "and checkpoint.keep say which are kept",
      RunName(run.id), epoch));
}

// The newest sound candidate, if any, and the newer files that were not sound.
struct Search {
  std::optional<FileSource> file;
  std::vector<std::string> lost;
};

absl::StatusOr<Search> SearchCheckpoints(Daemon& daemon,
                                         const std::string& name,
                                         int64_t epoch) {
  std::vector<v1::Checkpoint> candidates;
  std::vector<v1::EpochReport> history;
  const auto look = [&](const Core& core) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
    ABSL_ASSIGN_OR_RETURN(candidates, Candidates(core, *run, epoch));
    history = run->history;
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(daemon.core().Inspect(look));
  while (true) {
    Search search;
    for (const v1::Checkpoint& checkpoint : candidates) {
      absl::StatusOr<FileSource> file = daemon.files().Open(checkpoint.file());
      if (file.ok()) file = WholeCheckpoint(checkpoint, *file, history);
      if (file.ok()) {
        search.file = *std::move(file);
        break;
      }
      if (!absl::IsNotFound(file.status()) && !absl::IsDataLoss(file.status()))
        return absl::InternalError(file.status().message());
      search.lost.push_back(checkpoint.file());
    }
    if (search.lost.empty()) return search;
    // A file may be missing only because a newer one has just replaced it. Then
    // it is no longer a candidate, and the search starts again.
    ABSL_RETURN_IF_ERROR(daemon.core().Inspect(look));
    if (std::ranges::all_of(search.lost, [&](const std::string& file) {
          return std::ranges::count(candidates, file, &v1::Checkpoint::file) >
                 0;
        }))
      return search;
  }
}

absl::Status Discard(Daemon& daemon, const std::string& name,
                     const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    ABSL_RETURN_IF_ERROR(
        daemon.core().Change([&](Core& core) -> absl::StatusOr<Effects> {
          ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
          return DiscardDamaged(*run, file, core.context());
        }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FileSource> OpenCheckpoint(Daemon& daemon,
                                          const v1::RunRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const RunId id, AwaitFreshCheckpoint(daemon, request));
  const std::string name = RunName(id);
  ABSL_ASSIGN_OR_RETURN(Search search,
                        SearchCheckpoints(daemon, name, request.epoch()));
  if (!search.file) {
    const std::string& file = search.lost.front();
    return absl::DataLossError(absl::StrFormat(
        "%s is %s; put it back from a backup%s", daemon.files().PathOf(file),
        daemon.files().Exists(file) ? "damaged" : "missing",
        request.epoch() > 0
            ? ""
            : absl::StrFormat(", or train it again with `lockstep resume %s`",
                              name)));
  }
  // One that is missing may be put back.
  std::erase_if(search.lost, [&](const std::string& file) {
    return !daemon.files().Exists(file);
  });
  ABSL_RETURN_IF_ERROR(Discard(daemon, name, search.lost));
  if (request.model_only()) return ModelIn(*search.file);
  return *search.file;
}

absl::Status ReopenIfModelIsLost(Daemon& daemon, const std::string& name) {
  const std::string id = daemon.core().Inspect([&](const Core& core) {
    const absl::StatusOr<const StoredRun*> run = core.runs().Find(name);
    return run.ok() && (*run)->Is(v1::RUN_STATE_SUCCEEDED) ? RunName((*run)->id)
                                                           : "";
  });
  if (id.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Search search, SearchCheckpoints(daemon, id, 0));
  return Discard(daemon, id, search.lost);
}

}  // namespace lockstep::coordinator

#include "common/interop/huggingface/model_hub.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"
#include "common/files/file_lock.h"
#include "common/files/read_file.h"
#include "common/interop/huggingface/hub_download.h"
#include "common/os/signals.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxListingBytes = 64 << 20;

// The file's text without surrounding white space, or empty if it is missing.
std::string LineOf(const std::string& path) {
  return std::string(
      absl::StripAsciiWhitespace(ReadFile(path, 4096).value_or("")));
}

bool IsCommit(std::string_view text) {
  return text.size() == 40 && std::ranges::all_of(text, absl::ascii_isxdigit);
}

// Whether it is safe both in a URL and as a path within a folder.
bool IsPlainPath(std::string_view path) {
  const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
  return std::ranges::all_of(parts, [](std::string_view part) {
    return !part.empty() && part[0] != '.' &&
           std::ranges::all_of(part, [](char c) {
             return absl::ascii_isalnum(c) || absl::StrContains("._-", c);
           });
  });
}

// Creates the folder if it can, and returns whether files can be made in it.
bool MakeFolder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0;
}

// Records an answer of the hub in the cache. That only saves a later request,
// so a failure is ignored.
void CacheAnswer(const fs::path& path, std::string_view text) {
  if (MakeFolder(path.parent_path())) WriteDurably(path, text).IgnoreError();
}

// Picks the hub's own response from a chain of redirections. Any before it lead
// to a model that was renamed, and any after it come from the host that stores
// a large file.
const WebResponse& HubResponse(const std::vector<WebResponse>& responses) {
  const auto found = std::ranges::find_if(responses, [](const auto& each) {
    return !each.Header("x-repo-commit").empty();
  });
  return found == responses.end() ? responses.back() : *found;
}

// The file's hash, or empty if the hub gives none. A storage host's own ETag is
// not used, since it may look like a hash without being one.
std::string HashIn(const std::vector<WebResponse>& responses) {
  const WebResponse& hub = HubResponse(responses);
  std::string etag = hub.Header("x-linked-etag");
  if (etag.empty() && hub.code == 200 &&
      (responses.size() == 1 || !hub.Header("x-repo-commit").empty()))
    etag = hub.Header("etag");
  absl::StrReplaceAll({{"W/", ""}, {"\"", ""}}, &etag);
  return IsHubHash(etag) ? etag : "";
}

// Waits for any other process that is downloading the same file.
absl::StatusOr<std::unique_ptr<FileLock>> AwaitLock(const fs::path& path) {
  for (bool said = false;;) {
    auto lock = FileLock::Take(path, /*wait=*/false);
    if (!absl::IsFailedPrecondition(lock.status())) return lock;
    if (!std::exchange(said, true))
      std::cerr << "waiting for another download of the model\n";
    if (WaitForStopSignal(absl::Milliseconds(100)))
      return absl::AbortedError("interrupted");
  }
}

}  // namespace

absl::StatusOr<HubModel> HubModel::Open(const std::string& id,
                                        const std::string& revision,
                                        DownloadListener& listener) {
  if (!IsPlainPath(id) || std::ranges::count(id, '/') > 1) {
    return BadInput(
        "it is neither a folder nor a model's id, such as "
        "sentence-transformers/all-MiniLM-L6-v2");
  }
  if (!IsPlainPath(revision)) {
    return BadInput("the revision %s is no branch, tag or commit",
                    Quoted(revision));
  }
  HubModel model;
  model.listener_ = &listener;
  model.id_ = id;
  model.revision_ = revision;
  model.settings_ = HubSettings::FromEnvironment();
  model.folder_ = model.settings_.cache /
                  ("models--" + absl::StrReplaceAll(id, {{"/", "--"}}));
  const std::string commit =
      IsCommit(revision) ? revision : LineOf(model.folder_ / "refs" / revision);
  if (IsCommit(commit)) model.commit_ = commit;
  if (model.commit_.empty() && !model.settings_.offline_by.empty()) {
    return BadInput(
        "its revision %s is not in %s, and %s is set; unset that, or name a "
        "folder that holds the model",
        revision, model.settings_.cache.string(), model.settings_.offline_by);
  }
  return model;
}

absl::StatusOr<std::optional<std::string>> HubModel::PathOf(
    const std::string& name) {
  if (!IsPlainPath(name)) return std::nullopt;
  if (!commit_.empty()) {
    const fs::path snapshot = folder_ / "snapshots" / commit_;
    if (std::error_code ignored; fs::exists(snapshot / name, ignored)) {
      has_files_ = true;
      return snapshot / name;
    }
    if (IsListed(name) == false) return std::nullopt;
    if (!settings_.offline_by.empty()) {
      return BadInput(
          "its %s is not in %s, which does not say that the model has none, "
          "and %s is set; unset that once and run `hf download %s`, or name a "
          "folder that holds the whole model",
          name, snapshot.string(), settings_.offline_by, id_);
    }
  }
  ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> hash,
                        RequestHash(name));
  if (!hash) return std::nullopt;
  has_files_ = true;
  const absl::StatusOr<std::string> path = Download(name, *hash);
  if (!path.ok()) return DownloadError(name, path.status());
  return *path;
}

std::optional<bool> HubModel::IsListed(const std::string& name) const {
  // `hf download` keeps the list of a commit's files.
  const auto tree = nlohmann::json::parse(
      ReadFile(folder_ / "trees" / (commit_ + ".json"), kMaxListingBytes)
          .value_or(""),
      nullptr, /*allow_exceptions=*/false);
  if (tree.contains("format_version") && tree["format_version"] == 1 &&
      tree.contains("files"))
    return tree["files"].contains(name);
  if (std::error_code ignored;
      fs::exists(folder_ / ".no_exist" / commit_ / name, ignored))
    return false;
  return std::nullopt;
}

WebRequest HubModel::RequestFor(const std::string& name) const {
  const std::string revision =
      commit_.empty() ? absl::StrReplaceAll(revision_, {{"/", "%2F"}})
                      : commit_;
  return {.url = absl::StrCat(settings_.endpoint, "/", id_, "/resolve/",
                              revision, "/", name),
          .token = settings_.token,
          .listener = listener_,
          .title = absl::StrCat("downloading ", name, " of ", id_)};
}

// This is a HEAD request, because mirrors of the hub name the commit only in
// their answer to that.
absl::StatusOr<std::optional<std::string>> HubModel::RequestHash(
    const std::string& name) {
  std::vector<WebResponse> responses;
  const absl::Status sent = WithRetries([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(responses, SendWebRequest(RequestFor(name)));
    return absl::OkStatus();
  });
  if (!sent.ok()) return DownloadError(name, sent);
  const WebResponse& hub = HubResponse(responses);
  // A wrong id or commit gives 404 too, and must not be cached as a missing
  // file. So 404 is believed only once another file has been found.
  if (hub.code == 404 && has_files_) {
    const std::string reason = hub.Header("x-error-code");
    if (reason == "EntryNotFound") {
      CacheAnswer(folder_ / ".no_exist" / commit_ / name, "");
      return std::nullopt;
    }
    // A mirror may give no reason. Neither does a faulty proxy, so this answer
    // is not cached.
    if (reason.empty() && IsListed(name) != true) return std::nullopt;
  }
  if (hub.code == 401 || hub.code == 403 || hub.code == 404) {
    return BadInput(
        "there is no such folder, and %s gives no %s of such a model at the "
        "revision %s (HTTP %d); check the id, which is like OWNER/NAME, or set "
        "HF_TOKEN if the model is private",
        settings_.endpoint, name, revision_, hub.code);
  }
  if (hub.code >= 400) {
    return DownloadError(name,
                         absl::UnknownError(absl::StrCat("HTTP ", hub.code)));
  }
  if (commit_.empty()) {
    if (!IsCommit(hub.Header("x-repo-commit"))) {
      return BadInput(
          "%s does not answer as a model hub does; check HF_ENDPOINT",
          settings_.endpoint);
    }
    commit_ = hub.Header("x-repo-commit");
    CacheAnswer(folder_ / "refs" / revision_, commit_);
  }
  return HashIn(responses);
}

absl::StatusOr<std::string> HubModel::Download(const std::string& name,
                                               const std::string& hash) {
  fs::path path = folder_ / "snapshots" / commit_ / name;
  const std::string key = hash.empty() ? Digest(commit_ + name) : hash;
  const fs::path partial = folder_ / "blobs" / (key + ".lockstep.incomplete");
  const fs::path locks = settings_.cache / ".locks" / folder_.filename();
  absl::StatusOr<std::unique_ptr<FileLock>> lock;
  if (MakeFolder(path.parent_path()) && MakeFolder(partial.parent_path()) &&
      MakeFolder(locks))
    lock = AwaitLock(locks / (key + ".lock"));
  if (absl::IsAborted(lock.status())) return lock.status();
  if (!lock.ok()) {
    if (!spare_folder_) {
      ABSL_ASSIGN_OR_RETURN(spare_folder_, PrivateFolder::Create());
      std::cerr << absl::StrFormat(
          "cannot write in %s, so this download is not kept; set HF_HOME or "
          "HF_HUB_CACHE to a folder of your own\n",
          settings_.cache.string());
    }
    fs::path spare = fs::path(spare_folder_->path()) / key;
    ABSL_RETURN_IF_ERROR(DownloadTo(spare, RequestFor(name), hash));
    return spare;
  }
  std::error_code error;
  if (fs::exists(path, error)) return path;
  ABSL_RETURN_IF_ERROR(DownloadTo(partial, RequestFor(name), hash));
  fs::rename(partial, path, error);
  if (!error) return path;
  return absl::InternalError(
      absl::StrCat("cannot write ", path.string(), ": ", error.message()));
}

absl::Status HubModel::DownloadError(const std::string& name,
                                     const absl::Status& cause) const {
  if (absl::IsAborted(cause)) return cause;
  return absl::UnavailableError(absl::StrFormat(
      "cannot download %s from %s: %s; try again, or name a folder that holds "
      "the model",
      name, settings_.endpoint, cause.message()));
}

}  // namespace lockstep

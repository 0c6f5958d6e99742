#include "client/model_hub.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/web_request.h"
#include "common/os/files.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

std::string Setting(const char* name, const std::string& otherwise = "") {
  const char* const value = std::getenv(name);
  return value && *value ? value : otherwise;
}

std::string HubHome() {
  return Setting(
      "HF_HOME",
      Setting("XDG_CACHE_HOME", Setting("HOME") + "/.cache") + "/huggingface");
}

std::string Endpoint() {
  return std::string(
      absl::StripSuffix(Setting("HF_ENDPOINT", "https://huggingface.co"), "/"));
}

bool IsOffline() {
  const std::string value = absl::AsciiStrToLower(Setting("HF_HUB_OFFLINE"));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// Empty if the file is not there.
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

absl::StatusOr<std::unique_ptr<DurableFile>> CreateWithFolders(
    const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  auto file = DurableFile::Create(path);
  if (!file.ok()) {
    return BadInput("%s; set HF_HOME to a folder for downloaded models",
                    file.status().message());
  }
  return file;
}

absl::Status Note(const fs::path& path, std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const auto file, CreateWithFolders(path));
  ABSL_RETURN_IF_ERROR(file->Append(text));
  return file->Commit();
}

}  // namespace

absl::StatusOr<HubModel> HubModel::Open(const std::string& id,
                                        const std::string& revision) {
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
  model.id_ = id;
  model.revision_ = revision;
  model.folder_ = fs::path(Setting("HF_HUB_CACHE", HubHome() + "/hub")) /
                  ("models--" + absl::StrReplaceAll(id, {{"/", "--"}}));
  const std::string commit =
      IsCommit(revision) ? revision : LineOf(model.folder_ / "refs" / revision);
  if (IsCommit(commit)) model.commit_ = commit;
  if (model.commit_.empty() && IsOffline()) {
    return BadInput(
        "its revision %s is not in %s, and HF_HUB_OFFLINE is set; unset that, "
        "or name a "
        "folder that holds the model",
        revision, model.folder_.parent_path().string());
  }
  return model;
}

absl::StatusOr<std::optional<std::string>> HubModel::PathOf(
    const std::string& name) {
  if (!IsPlainPath(name)) return std::nullopt;
  const auto path = [&](const char* kind) {
    return folder_ / kind / commit_ / name;
  };
  std::error_code ignored;
  if (!commit_.empty() && fs::exists(path("snapshots"), ignored))
    return path("snapshots");
  if (IsOffline() ||
      (!commit_.empty() && fs::exists(path(".no_exist"), ignored)))
    return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const bool found, Download(name));
  if (found) return path("snapshots");
  ABSL_RETURN_IF_ERROR(Note(path(".no_exist"), ""));
  return std::nullopt;
}

absl::StatusOr<bool> HubModel::Ask(const std::string& name,
                                   WebRequest request) const {
  request.url = absl::StrCat(
      Endpoint(), "/", id_, "/resolve/",
      commit_.empty() ? absl::StrReplaceAll(revision_, {{"/", "%2F"}})
                      : commit_,
      "/", name);
  request.token = Setting("HF_TOKEN", LineOf(HubHome() + "/token"));
  request.title = absl::StrCat("downloading ", name, " of ", id_);
  const absl::StatusOr<int> code = Send(request);
  if (absl::IsUnavailable(code.status())) {
    return absl::UnavailableError(
        absl::StrFormat("cannot download %s from %s: %s; try again, or name a "
                        "folder that holds the model",
                        name, Endpoint(), code.status().message()));
  }
  ABSL_RETURN_IF_ERROR(code.status());
  std::error_code ignored;
  // A wrong id or commit is also "not found", and must leave nothing behind.
  if (*code == 404 && !commit_.empty() &&
      fs::exists(folder_ / "snapshots" / commit_, ignored))
    return false;
  if (*code == 401 || *code == 403 || *code == 404) {
    return BadInput(
        "there is no such folder, and %s gives no %s of such a model at the "
        "revision %s (HTTP %d); check the id, which is like OWNER/NAME, or set "
        "HF_TOKEN if the model is private",
        Endpoint(), name, revision_, *code);
  }
  if (*code == 200) return true;
  return absl::UnavailableError(
      absl::StrFormat("cannot download %s from %s: HTTP %d; try again", name,
                      Endpoint(), *code));
}

// Mirrors of the hub name the commit only in their answer to HEAD.
absl::Status HubModel::FindCommit(const std::string& name) {
  std::string commit;
  const auto take = [&](std::string_view key, std::string_view value) {
    if (commit.empty() && absl::EqualsIgnoreCase(key, "x-repo-commit"))
      commit = value;
  };
  ABSL_RETURN_IF_ERROR(Ask(name, {.take_header = take}).status());
  if (!IsCommit(commit)) {
    return BadInput("%s does not answer as a model hub does; check HF_ENDPOINT",
                    Endpoint());
  }
  commit_ = commit;
  return Note(folder_ / "refs" / revision_, commit);
}

absl::StatusOr<bool> HubModel::Download(const std::string& name) {
  if (commit_.empty()) ABSL_RETURN_IF_ERROR(FindCommit(name));
  std::unique_ptr<DurableFile> file;
  const auto append = [&](std::string_view bytes) -> absl::Status {
    if (!file) {
      ABSL_ASSIGN_OR_RETURN(
          file, CreateWithFolders(folder_ / "snapshots" / commit_ / name));
    }
    return file->Append(bytes);
  };
  ABSL_ASSIGN_OR_RETURN(const bool found, Ask(name, {.take_body = append}));
  if (!found) return false;
  // An empty file has no body.
  ABSL_RETURN_IF_ERROR(append(""));
  ABSL_RETURN_IF_ERROR(file->Commit());
  return true;
}

}  // namespace lockstep::client

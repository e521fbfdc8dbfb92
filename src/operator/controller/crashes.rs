//! Finds the Workspace that makes the operator crash, so that the others can go on.
//!
//! Each run leaves a marker in the cache directory while it lasts. That directory outlives the
//! container, and a marker costs no request. So the markers that a new leader finds name the runs
//! that a crash has cut short.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::{Resource, ResourceExt};
use serde::{Deserialize, Serialize};

use crate::api::{Failure, REQUESTED_AT, Reason};
use crate::operator::fleet::{Watched, path_of};

/// After this many crashes in a row, a Workspace is run alone.
const CRASHES_OF_SUSPECT: u32 = 2;

pub struct CrashMarkers {
    dir: PathBuf,
    /// The markers that earlier processes have left, by UID.
    found: Mutex<BTreeMap<String, Marker>>,
}

/// What will be true of a Workspace if the process dies now.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Marker {
    workspace: String,
    /// How many of its runs in a row have ended in a crash.
    crashes: u32,
    /// How many of those ran alone, or had been refused already.
    alone: u32,
    /// The generation and the request that the run answered. A new one earns another try.
    intent: (Option<i64>, Option<String>),
}

/// What a Workspace's record of crashes means for its next run.
pub enum Verdict {
    Run,
    /// The run only releases its lock and stores its state, and then fails.
    Refuse(Failure),
    /// Even that has ended in a crash, so the Workspace is left alone.
    Skip,
}

impl CrashMarkers {
    /// Reads the markers in `dir`, and logs whose they are.
    pub fn read(dir: PathBuf) -> Self {
        let read = |entry: fs::DirEntry| {
            let marker: Marker = serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?;
            let Marker { workspace, crashes, .. } = &marker;
            tracing::warn!(workspace, crashes, "this Workspace was running when the operator died");
            Some((entry.file_name().into_string().ok()?, marker))
        };
        let found = fs::read_dir(&dir).into_iter().flatten().flatten().filter_map(read).collect();
        Self { dir, found: Mutex::new(found) }
    }

    /// The paths of the Workspaces that should run alone, before any other does.
    pub fn suspects(&self) -> BTreeSet<String> {
        let found = self.found();
        let suspects =
            found.values().filter(|it| it.crashes >= CRASHES_OF_SUSPECT && it.alone == 0);
        suspects.map(|it| it.workspace.clone()).collect()
    }

    /// Marks the start of a run, unless the verdict is to skip it.
    pub fn begin(&self, workspace: &Watched, is_alone: bool) -> Verdict {
        let uid = workspace.uid().unwrap_or_default();
        let intent =
            (workspace.meta().generation, workspace.annotations().get(REQUESTED_AT).cloned());
        let before = self.found().get(&uid).cloned().unwrap_or_default();
        let blame = if before.intent == intent { before.alone } else { 0 };
        if blame > 1 {
            return Verdict::Skip;
        }
        let (crashes, alone) = (before.crashes + 1, blame + u32::from(is_alone || blame > 0));
        let marker = Marker { workspace: path_of(workspace), crashes, alone, intent };
        self.write(&uid, &marker);
        if blame == 0 {
            self.found().remove(&uid);
            return Verdict::Run;
        }
        Verdict::Refuse(Reason::CrashesOperator.because(format!(
            "The operator died during {} runs of Workspace {} in a row, and the last time no other \
             Workspace was running. It most likely ran out of memory: the pod's last state says so. \
             Edit the Workspace, or annotate it with a new {REQUESTED_AT}, to try again",
            before.crashes, marker.workspace
        )))
    }

    /// Other runs may start from now on, so a crash no longer proves anything against this one.
    pub fn no_longer_alone(&self, uid: &str) {
        let marker = fs::read(self.dir.join(uid)).ok();
        if let Some(marker) = marker.and_then(|it| serde_json::from_slice(&it).ok()) {
            self.write(uid, &Marker { alone: 0, ..marker });
        }
    }

    /// Marks the end of a run. A refusal outlasts it, and a restart too.
    pub fn end(&self, uid: &str) {
        match self.found().get(uid) {
            Some(refused) => self.write(uid, refused),
            None => drop(fs::remove_file(self.dir.join(uid))),
        }
    }

    /// Removes the markers of the Workspaces that do not pass `exists`, which gets a path and a UID.
    pub fn retain(&self, exists: impl Fn(&str, &str) -> bool) {
        let gone =
            Vec::from_iter(self.found().extract_if(.., |uid, it| !exists(&it.workspace, uid)));
        gone.iter().for_each(|(uid, _)| self.end(uid));
    }

    /// A failure is only logged: a run that cannot write to the cache soon fails by itself.
    fn write(&self, uid: &str, marker: &Marker) {
        let bytes = serde_json::to_vec(marker).expect("it has only text for keys");
        let written =
            fs::create_dir_all(&self.dir).and_then(|()| fs::write(self.dir.join(uid), bytes));
        if let Err(error) = written {
            tracing::warn!(workspace = marker.workspace, %error, "cannot mark a run as begun");
        }
    }

    fn found(&self) -> MutexGuard<'_, BTreeMap<String, Marker>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workspace(generation: i64) -> Watched {
        let metadata = serde_json::json!({"namespace": "a", "name": "w", "uid": "u", "generation": generation});
        serde_json::from_str(&format!(r#"{{"metadata": {metadata}}}"#)).unwrap()
    }

    /// Starts a process and one run, which `ends` or else crashes, and says how it was treated.
    fn process(dir: &tempfile::TempDir, generation: i64, ends: bool) -> &'static str {
        let markers = CrashMarkers::read(dir.path().into());
        let is_alone = markers.suspects().contains("a/w");
        let verdict = markers.begin(&workspace(generation), is_alone);
        if ends {
            markers.end("u");
        }
        match verdict {
            Verdict::Run if is_alone => "alone",
            Verdict::Run => "run",
            Verdict::Refuse(_) => "refuse",
            Verdict::Skip => "skip",
        }
    }

    #[test]
    fn a_bystander_is_cleared_by_one_run_that_ends() {
        let dir = tempfile::tempdir().unwrap();
        let runs = [false, false, true, false, true].map(|ends| process(&dir, 1, ends));
        assert_eq!(runs, ["run", "run", "alone", "run", "run"]);
    }

    #[test]
    fn a_crash_while_alone_stalls_the_workspace_until_it_is_edited() {
        let dir = tempfile::tempdir().unwrap();
        let runs = [false, false, false, true, false, true].map(|ends| process(&dir, 1, ends));
        assert_eq!(runs, ["run", "run", "alone", "refuse", "refuse", "skip"]);
        assert_eq!([false, true, true].map(|ends| process(&dir, 2, ends)), ["run", "alone", "run"]);
    }
}

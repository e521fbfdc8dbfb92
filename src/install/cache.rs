//! The folder in which downloads are kept, shared by threads and processes.
//!
//! An entry is built in a [`Stage`] and renamed into place, so it is either whole or absent, and it
//! never changes afterwards. Locks are the kernel's, which end with their holder. What a killed
//! process left in its stage is swept by the next download, as are entries long out of use. Over its
//! budget, the cache evicts the entries that were used longest ago, but never one that a run holds.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::error::{Error, Result};
use super::{hash, tree};

const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// How exactly the time of an entry's last use is kept.
const USE_PRECISION: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Cache {
    dir: Arc<Path>,
    max_idle: Duration,
    budget: Option<Arc<Budget>>,
    /// The shared locks on the entries that this handle has given out, if it is a run's.
    held: Option<Arc<Mutex<HashMap<PathBuf, File>>>>,
}

/// The disk space that the entries of some caches may take together.
struct Budget {
    bytes: u64,
    dirs: Vec<Arc<Path>>,
    /// What they took when they were last measured, and what has been published since.
    estimate: Mutex<Option<u64>>,
}

/// The name of an entry, made from all that decides its content and who may see it.
pub struct Key(String);

/// A private folder on the cache's file system, removed when dropped.
pub struct Stage {
    folder: TempDir,
    _held: File,
}

impl Key {
    pub fn new(parts: &[&str]) -> Self {
        Self(hash::of_texts(parts))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Cache {
    pub fn at(folder: PathBuf) -> Self {
        let dir = std::path::absolute(&folder).unwrap_or(folder).into();
        Self { dir, max_idle: MAX_IDLE, budget: None, held: None }
    }

    /// A cache inside this one, for entries that go out of use sooner.
    pub fn part(&self, name: &str, max_idle: Duration) -> Self {
        Self { dir: self.dir.join(name).into(), max_idle, ..self.clone() }
    }

    /// Has `caches` keep to `bytes` between them.
    pub fn share_budget(caches: &mut [&mut Self], bytes: u64) {
        let dirs = caches.iter().map(|cache| cache.dir.clone()).collect();
        let budget = Arc::new(Budget { bytes, dirs, estimate: Mutex::default() });
        caches.iter_mut().for_each(|cache| cache.budget = Some(budget.clone()));
    }

    /// A handle whose entries stay in the cache until it and its clones are dropped.
    pub fn holding(&self) -> Self {
        Self { held: Some(Arc::default()), ..self.clone() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn get(&self, key: &Key) -> Option<PathBuf> {
        let entry = self.dir.join("entries").join(&key.0);
        let opened = self.hold(&entry)?;
        // This also finds that the entry was evicted just before it could be held.
        if idle(&entry)? > USE_PRECISION {
            // A cache that is mounted read-only is never swept either.
            let _ = opened.set_modified(SystemTime::now());
        }
        Some(entry)
    }

    /// The entry, which `build` makes at the path given to it unless somebody else is first.
    /// `build` may keep other files beside that path.
    pub fn get_or_build(
        &self,
        key: &Key,
        build: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(entry) = self.get(key) {
            return Ok(entry);
        }
        let _turn = self.lock(&key.0)?;
        if let Some(entry) = self.get(key) {
            return Ok(entry);
        }
        let stage = self.stage()?;
        let built = stage.path().join("entry");
        fs::create_dir(&built).map_err(Error::at(&built))?;
        build(&built)?;
        self.publish(key, &built)
    }

    /// Has `edit` change an entry that nobody else reads. The path does not exist the first time, nor
    /// after an edit has failed or removed it.
    pub fn update(&self, key: &Key, edit: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (_turn, stage) = (self.lock(&key.0)?, self.stage()?);
        let taken = stage.path().join("entry");
        let _ = fs::rename(self.dir.join("entries").join(&key.0), &taken);
        edit(&taken)?;
        if taken.exists() { self.publish(key, &taken).map(drop) } else { Ok(()) }
    }

    /// A short text that is costly to work out.
    pub fn remember(&self, key: &Key, work: impl FnOnce() -> Result<String>) -> Result<String> {
        let entry = self.get_or_build(key, |entry| {
            fs::write(entry.join("text"), work()?).map_err(Error::at(entry))
        })?;
        fs::read_to_string(entry.join("text")).map_err(Error::at(&entry))
    }

    pub fn stage(&self) -> Result<Stage> {
        let stages = self.folder("stages")?;
        // Under this lock no stage is seen between its making and its locking.
        let _turn = self.lock("stages")?;
        self.sweep(&stages);
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(&stages);
        let folder = folder.map_err(Error::at(&stages))?;
        let held = File::open(folder.path()).and_then(|it| it.lock().map(|()| it));
        Ok(Stage { _held: held.map_err(Error::at(&stages))?, folder })
    }

    /// Moves a folder from a stage into the cache. An entry that is already there wins.
    pub fn publish(&self, key: &Key, built: &Path) -> Result<PathBuf> {
        for (path, _) in tree::entries(built)?.iter().filter(|(_, metadata)| metadata.is_file()) {
            File::open(built.join(path)).and_then(|it| it.sync_data()).map_err(Error::at(path))?;
        }
        let entry = self.folder("entries")?.join(&key.0);
        let _ = self.hold(built).map(|it| it.set_modified(SystemTime::now()));
        if let Err(error) = fs::rename(built, &entry) {
            return self.get(key).ok_or_else(|| Error::at(&entry)(error));
        }
        self.budget.iter().for_each(|budget| budget.make_room(disk_usage(&entry)));
        Ok(entry)
    }

    /// Opens an entry. If this handle is a run's, the entry cannot be evicted from then on.
    fn hold(&self, entry: &Path) -> Option<File> {
        let opened = File::open(entry).ok()?;
        if let Some(held) = &self.held
            && let Ok(copy) = opened.lock_shared().and_then(|()| opened.try_clone())
        {
            held.lock().unwrap_or_else(PoisonError::into_inner).insert(entry.into(), copy);
        }
        Some(opened)
    }

    /// Failures are left for the next sweep.
    fn sweep(&self, stages: &Path) {
        let entries = self.dir.join("entries");
        for name in tree::names(&entries) {
            if idle(&entries.join(&name)).is_some_and(|idle| idle > self.max_idle) {
                evict(&self.dir, &name);
            }
        }
        for stage in tree::names(stages).iter().map(|name| stages.join(name)) {
            if File::open(&stage).is_ok_and(|it| it.try_lock().is_ok()) {
                let _ = tree::remove(&stage);
            }
        }
    }

    fn lock(&self, name: &str) -> Result<File> {
        let path = self.folder("locks")?.join(name);
        File::create(&path).and_then(|it| it.lock().map(|()| it)).map_err(Error::at(&path))
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.dir.join(name);
        fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        Ok(folder)
    }
}

impl Stage {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Budget {
    /// Counts `added` bytes, and evicts entries if the budget is exceeded. It goes a tenth further
    /// than it must, so that not every download has to measure the cache.
    fn make_room(&self, added: u64) {
        let mut estimate = self.estimate.lock().unwrap_or_else(PoisonError::into_inner);
        *estimate = estimate.map(|bytes| bytes + added);
        if estimate.is_some_and(|bytes| bytes <= self.bytes) {
            return;
        }
        let mut entries = Vec::new();
        for dir in &self.dirs {
            for name in tree::names(&dir.join("entries")) {
                let entry = dir.join("entries").join(&name);
                entries.push((std::cmp::Reverse(idle(&entry)), disk_usage(&entry), dir, name));
            }
        }
        entries.sort();
        let before: u64 = entries.iter().map(|(_, bytes, ..)| bytes).sum();
        let (mut left, goal) =
            (before, if before > self.bytes { self.bytes / 10 * 9 } else { before });
        for (_, bytes, dir, name) in entries {
            if left > goal && evict(dir, &name) {
                let _ = tree::remove(&dir.join("stages").join(&name));
                left -= bytes;
            }
        }
        *estimate = Some(left);
    }
}

/// Moves an entry among the stages, so that a kill leaves no half of it, unless a run holds it.
fn evict(dir: &Path, name: &str) -> bool {
    let entry = dir.join("entries").join(name);
    let Some(_unheld) = File::open(&entry).ok().filter(|it| it.try_lock().is_ok()) else {
        return false;
    };
    let _ = fs::remove_file(dir.join("locks").join(name));
    fs::rename(entry, dir.join("stages").join(name)).is_ok()
}

/// A file that several entries share counts for each in equal parts.
fn disk_usage(entry: &Path) -> u64 {
    let all =
        WalkDir::new(entry).into_iter().flatten().flat_map(|it| fs::symlink_metadata(it.path()));
    all.map(|it| it.blocks() * 512 / if it.is_file() { it.nlink().max(1) } else { 1 }).sum()
}

fn idle(entry: &Path) -> Option<Duration> {
    Some(fs::metadata(entry).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn cache() -> (TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().to_owned());
        (folder, cache)
    }

    #[test]
    fn many_who_ask_at_once_build_once() {
        let ((_folder, cache), builds) = (cache(), AtomicUsize::new(0));
        let work = || Ok(builds.fetch_add(1, Ordering::SeqCst).to_string());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(cache.remember(&Key::new(&["a"]), work).unwrap(), "0"));
            }
        });
    }

    #[test]
    fn a_failed_build_leaves_no_entry() {
        let ((_folder, cache), key) = (cache(), Key::new(&["a"]));
        assert!(cache.remember(&key, || Err(Error::Refused("no".into()))).is_err());
        assert_eq!(cache.get(&key), None);
    }

    #[test]
    fn over_its_budget_it_evicts_by_last_use_but_keeps_what_a_run_holds() {
        let (_folder, mut cache) = cache();
        Cache::share_budget(&mut [&mut cache], 3600 << 10);
        let add = |cache: &Cache, name: &str, hours_idle: u32| {
            let fill =
                |it: &Path| fs::write(it.join("file"), vec![1; 1 << 20]).map_err(Error::at(it));
            let entry = cache.get_or_build(&Key::new(&[name]), fill).unwrap();
            let used = SystemTime::now() - Duration::from_hours(1) * hours_idle;
            File::open(&entry).unwrap().set_modified(used).unwrap();
            entry
        };
        let run = cache.holding();
        let entries = [add(&run, "held", 9), add(&cache, "used again", 8), add(&cache, "idle", 7)];
        cache.get(&Key::new(&["used again"]));
        add(&cache, "fourth", 0);
        assert_eq!(entries.each_ref().map(|it| it.exists()), [true, true, false]);
        drop(run);
        add(&cache, "fifth", 0);
        assert_eq!(entries.each_ref().map(|it| it.exists()), [false, true, false]);
    }

    #[test]
    fn only_what_nobody_uses_is_swept() {
        let (folder, cache) = cache();
        let [used, unused] = ["used", "unused"].map(|name| Key::new(&[name]));
        let entries = [&used, &unused].map(|key| cache.get_or_build(key, |_| Ok(())).unwrap());
        let (live, abandoned) = (cache.stage().unwrap(), folder.path().join("stages/abandoned"));
        fs::create_dir(&abandoned).unwrap();
        for entry in &entries {
            File::open(entry).unwrap().set_modified(SystemTime::now() - 2 * MAX_IDLE).unwrap();
        }
        cache.get(&used);
        cache.stage().unwrap();
        let left = [&entries[0], &entries[1], live.path(), &abandoned].map(Path::exists);
        assert_eq!(left, [true, false, true, false]);
    }
}

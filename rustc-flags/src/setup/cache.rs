//! The per-user cache: one folder for each thing made, named by what it was made from.
//!
//! An entry is made in place, since some hold their own path, under a lock of its own. It counts
//! only once its marker exists, so the remains of an interrupted run are never used.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fmt, io};

use anyhow::{Context, Result, ensure};

use crate::process::progress;

/// Marks an entry as whole. Its time is the entry's last use.
const MARKER: &str = ".complete";

/// Pruning spares this many entries of a kind, and any that a running build may still be using.
const KEPT_ENTRIES: usize = 4;
const KEPT_TIME: Duration = Duration::from_secs(6 * 60 * 60);

pub struct Cache {
    pub root: PathBuf,
    /// Nothing is to be made: asking for an entry that is not whole fails with [`NotMade`].
    pub frozen: bool,
    /// Another cache's folder, whose entries serve as they are.
    pub seed: Option<PathBuf>,
}

/// The kind of entry that a frozen cache lacks.
#[derive(Debug)]
pub struct NotMade(pub String);

impl fmt::Display for NotMade {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the {} is not in the cache", self.0)
    }
}

impl std::error::Error for NotMade {}

impl Cache {
    pub fn open() -> Result<Cache> {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let root = variable("BSAN_CACHE")
            .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("bsan")))
            .or_else(|| Some(env::home_dir()?.join(".cache/bsan")))
            .context("there is no home directory; set BSAN_CACHE to a folder for bsan's cache")?;
        Cache::at(path::absolute(root)?)
    }

    fn at(root: PathBuf) -> Result<Cache> {
        fs::create_dir_all(root.join("locks")).with_context(|| {
            format!("cannot create the cache {}; set BSAN_CACHE to move it", root.display())
        })?;
        Ok(Cache { root, frozen: false, seed: None })
    }

    pub fn path(&self, kind: &str, key: &str) -> PathBuf {
        self.root.join(kind).join(key)
    }

    /// An entry's folder, if it is whole.
    pub fn existing(&self, kind: &str, key: &str) -> Option<PathBuf> {
        let seeded = self.seed.as_ref().map(|seed| seed.join(kind).join(key));
        if let Some(folder) = seeded.filter(|folder| folder.join(MARKER).exists()) {
            return Some(folder);
        }
        let folder = self.path(kind, key);
        let marker = File::open(folder.join(MARKER)).ok()?;
        // Another user's cache still serves.
        _ = marker.set_modified(SystemTime::now());
        Some(folder)
    }

    pub fn has_any(&self, kind: &str) -> bool {
        let mut entries = fs::read_dir(self.root.join(kind)).into_iter().flatten().flatten();
        entries.any(|entry| entry.path().join(MARKER).exists())
    }

    /// An entry's folder, filled by `make` unless it is whole already.
    pub fn entry(
        &self,
        kind: &str,
        key: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(folder) = self.existing(kind, key) {
            return Ok(folder);
        }
        ensure!(!self.frozen, NotMade(kind.to_owned()));
        let _lock = self.lock(kind, key)?;
        if let Some(folder) = self.existing(kind, key) {
            return Ok(folder);
        }
        let folder = self.path(kind, key);
        remove(&folder)?;
        fs::create_dir_all(&folder)?;
        make(&folder).with_context(|| format!("cannot set up the {kind}"))?;
        File::create(folder.join(MARKER))?;
        self.prune(kind)?;
        Ok(folder)
    }

    /// Held until dropped, or until the process ends, however it ends.
    pub fn lock(&self, kind: &str, key: &str) -> Result<File> {
        let file = self.lock_file(kind, key)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                progress("Blocking", format_args!("waiting for another process's {kind}"));
                file.lock()?;
            }
            other => other?,
        }
        Ok(file)
    }

    fn lock_file(&self, kind: &str, key: &str) -> Result<File> {
        let path = self.root.join("locks").join(format!("{kind}-{key}"));
        File::create(&path).with_context(|| format!("cannot create {}", path.display()))
    }

    fn prune(&self, kind: &str) -> Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.root.join(kind))? {
            let entry = entry?;
            // An entry may vanish meanwhile, pruned by another process.
            if let Ok(about) = fs::metadata(entry.path().join(MARKER)).or_else(|_| entry.metadata())
            {
                entries.push((about.modified()?.elapsed().unwrap_or_default(), entry.file_name()));
            }
        }
        entries.sort();
        for (_, key) in entries.iter().skip(KEPT_ENTRIES).filter(|(age, _)| *age > KEPT_TIME) {
            let key = key.to_string_lossy();
            let lock = self.lock_file(kind, &key)?;
            if lock.try_lock().is_ok() {
                let folder = self.path(kind, &key);
                _ = fs::remove_file(folder.join(MARKER));
                remove(&folder)?;
            }
        }
        Ok(())
    }
}

/// Removes a folder, if it is there.
pub fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

/// Makes `link` a symbolic link to `target`, with no moment at which it is missing.
pub fn point(link: &Path, target: &Path) -> Result<()> {
    if fs::read_link(link).is_ok_and(|old| old == target) {
        return Ok(());
    }
    let folder = link.parent().context("a link has a folder")?;
    let new = tempfile::Builder::new().make_in(folder, |path| symlink(target, path));
    new.and_then(|new| Ok(new.persist(link)?))
        .with_context(|| format!("cannot create {}", link.display()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use super::*;

    fn scratch() -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().to_owned()).unwrap();
        (folder, cache)
    }

    #[test]
    fn an_unfinished_entry_is_made_again_from_nothing() {
        let (_folder, cache) = scratch();
        let interrupted = cache.entry("kind", "key", |folder| {
            fs::write(folder.join("half"), "")?;
            anyhow::bail!("interrupted")
        });
        assert!(interrupted.is_err());
        let made = cache.entry("kind", "key", |folder| Ok(fs::write(folder.join("all"), "")?));
        let made = made.unwrap();
        assert!(made.join("all").exists() && !made.join("half").exists());
    }

    #[test]
    fn concurrent_callers_make_an_entry_once_and_all_see_it_whole() {
        let (_folder, cache) = scratch();
        let times_made = AtomicUsize::new(0);
        let make = |folder: &Path| {
            times_made.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(50));
            Ok(fs::write(folder.join("all"), "")?)
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(cache.entry("kind", "key", make).unwrap().join("all").exists());
                });
            }
        });
        assert_eq!(times_made.into_inner(), 1);
    }

    #[test]
    fn pruning_takes_only_the_entries_longest_unused() {
        let (_folder, cache) = scratch();
        let count = KEPT_ENTRIES + 2;
        let folders: Vec<_> = (0..count)
            .map(|key| cache.entry("kind", &key.to_string(), |_| Ok(())).unwrap())
            .collect();
        assert!(folders.iter().all(|folder| folder.exists()));
        for (age, folder) in (2..).zip(&folders) {
            let marker = File::open(folder.join(MARKER)).unwrap();
            marker.set_modified(SystemTime::now() - KEPT_TIME * age).unwrap();
        }
        cache.entry("kind", "new", |_| Ok(())).unwrap();
        for (index, folder) in folders.iter().enumerate() {
            assert_eq!(folder.exists(), index < KEPT_ENTRIES - 1, "{index}");
        }
    }
}

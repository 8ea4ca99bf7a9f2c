//! What a device has chosen and compiled, kept between runs.
//!
//! A cache that is missing, damaged or read-only only costs time, so nothing here can fail.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::Adapter;
use crate::hash::hash_bytes;

const CHOICES: &str = "choices";
const PIPELINES: &str = "pipelines";
/// Every job compiles shaders of its own, so the pipelines start afresh once they are this large.
const MAX_PIPELINE_BYTES: usize = 64 << 20;

/// The files of one release on one card and driver.
pub(super) struct Cache {
    folder: Option<PathBuf>,
    choices: Mutex<BTreeMap<String, String>>,
}

impl Cache {
    /// `KERNSTREAM_CACHE` names the folder for all devices, or if it is empty, none.
    pub fn of(adapter: &Adapter) -> Self {
        let root = match std::env::var_os("KERNSTREAM_CACHE") {
            Some(root) => Some(root).filter(|root| !root.is_empty()).map(PathBuf::from),
            None => dirs::cache_dir().map(|caches| caches.join("kernstream")),
        };
        let identity = format!("{} {adapter} {}", crate::VERSION, adapter.driver);
        Self::at(root.map(|root| root.join(format!("{:016x}", hash_bytes(identity.as_bytes())))))
    }

    fn at(folder: Option<PathBuf>) -> Self {
        let cache = Self { folder, choices: Mutex::default() };
        *cache.lock() = cache.stored_choices();
        cache
    }

    /// Each kind of job, with what was chosen for it.
    pub fn choices(&self) -> BTreeMap<String, String> {
        self.lock().clone()
    }

    pub fn choice(&self, job: &str) -> Option<String> {
        self.lock().get(job).cloned()
    }

    pub fn remember(&self, job: String, choice: String) {
        let mut choices = self.lock();
        choices.insert(job, choice);
        // Another process may have chosen for other jobs meanwhile.
        let mut all = self.stored_choices();
        all.extend(choices.clone());
        let lines: String = all.iter().map(|(job, choice)| format!("{job}\t{choice}\n")).collect();
        self.write(CHOICES, lines.as_bytes()).ok();
    }

    pub fn pipelines(&self) -> Option<Vec<u8>> {
        self.read(PIPELINES).filter(|data| data.len() <= MAX_PIPELINE_BYTES)
    }

    pub fn keep_pipelines(&self, data: &[u8]) {
        self.write(PIPELINES, data).ok();
    }

    fn stored_choices(&self) -> BTreeMap<String, String> {
        let bytes = self.read(CHOICES).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let pairs = text.lines().filter_map(|line| line.split_once('\t'));
        pairs.map(|(job, choice)| (job.to_owned(), choice.to_owned())).collect()
    }

    /// A file's contents, if they match the hash that ends it. A driver trusts what it is given.
    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = fs::read(self.folder.as_ref()?.join(name)).ok()?;
        let (contents, hash) = bytes.split_last_chunk()?;
        (hash_bytes(contents).to_le_bytes() == *hash).then(|| contents.to_vec())
    }

    fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.write_all(&hash_bytes(contents).to_le_bytes())?;
        file.persist(folder.join(name))?;
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.choices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_outlive_a_process_and_damage_only_loses_them() {
        let root = tempfile::tempdir().unwrap();
        let open = || Cache::at(Some(root.path().join("card")));
        let first = open();
        let second = open();
        first.remember("curves".into(), "matrix".into());
        second.remember("points".into(), "subgroup".into());
        assert_eq!(open().choice("curves").unwrap(), "matrix");
        assert_eq!(open().choice("points").unwrap(), "subgroup");

        let file = root.path().join("card").join(CHOICES);
        let mut bytes = fs::read(&file).unwrap();
        bytes[0] ^= 1;
        fs::write(&file, bytes).unwrap();
        assert!(open().choices().is_empty());
    }

    #[test]
    fn a_folder_that_cannot_be_made_still_remembers_for_the_process() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::at(Some(file.path().join("card")));
        cache.remember("curves".into(), "matrix".into());
        cache.keep_pipelines(&[1, 2, 3]);
        assert_eq!(cache.choice("curves").unwrap(), "matrix");
        assert_eq!(cache.pipelines(), None);
    }
}

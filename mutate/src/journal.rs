//! What has been run already. It is only a cache: each entry is named by a hash of its inputs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn key(inputs: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    hasher.finish()
}

pub struct Journal {
    entries: HashMap<u64, Value>,
    file: File,
}

impl Journal {
    /// A line that an interruption cut short is ignored.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        let text = fs::read(path)?;
        let entries =
            text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok(Self { entries: entries.collect(), file })
    }

    pub fn get<T: DeserializeOwned>(&self, key: u64) -> Option<T> {
        T::deserialize(self.entries.get(&key)?).ok()
    }

    pub fn put(&mut self, key: u64, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value)?;
        self.file.write_all(format!("\n[{key},{value}]").as_bytes())?;
        self.entries.insert(key, value);
        Ok(())
    }

    pub fn remember<T: Serialize + DeserializeOwned>(
        &mut self,
        key: u64,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let value = make()?;
        self.put(key, &value)?;
        Ok(value)
    }
}

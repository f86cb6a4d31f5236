//! The command line of `xb ecosystem`.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub struct Options {
    /// Holds sources, builds, logs and results.
    pub directory: PathBuf,
    /// The CPU time that one test may take.
    pub limit: Duration,
    /// Repeats checked runs that have a result.
    pub again: bool,
    /// Runs nothing.
    pub summary: bool,
    pub names: Vec<String>,
    /// A part of the paths of the programs to run. This and the rest are for rustc's programs only.
    pub only: String,
    pub shard: Shard,
    pub jobs: usize,
}

impl Options {
    pub fn parse(args: &[OsString]) -> Result<Self> {
        let mut options = Options {
            directory: crate::root().join("target/ecosystem"),
            limit: Duration::from_secs(60),
            again: false,
            summary: false,
            names: Vec::new(),
            only: String::new(),
            shard: Shard { first: 1, count: 1 },
            jobs: thread::available_parallelism()?.get(),
        };
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            match &*arg.to_string_lossy() {
                "--again" => options.again = true,
                "--summary" => options.summary = true,
                "--dir" => {
                    options.directory =
                        std::path::absolute(args.next().context("--dir needs a folder")?)?;
                }
                "--limit" => {
                    let seconds = args.next().and_then(|arg| arg.to_str()?.parse().ok());
                    let seconds = seconds.filter(|&seconds| seconds > 0);
                    options.limit =
                        Duration::from_secs(seconds.context("--limit needs whole seconds")?);
                }
                "--only" => {
                    let part = args.next().and_then(|arg| arg.to_str());
                    options.only = part.context("--only needs a part of a path")?.to_owned();
                }
                "--shard" => {
                    let shard = args.next().and_then(|arg| Shard::parse(arg.to_str()?));
                    options.shard = shard.context("--shard needs I/N, with I from 1 to N")?;
                }
                "--jobs" => {
                    let jobs = args.next().and_then(|arg| arg.to_str()?.parse().ok());
                    options.jobs =
                        jobs.map(NonZero::get).context("--jobs needs a number above 0")?;
                }
                flag if flag.starts_with('-') => bail!("unknown flag {flag}"),
                name => options.names.push(name.to_owned()),
            }
        }
        Ok(options)
    }
}

/// Every `count`th program, starting with number `first`, which counts from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    first: usize,
    count: usize,
}

impl Shard {
    fn parse(text: &str) -> Option<Self> {
        let (first, count) = text.split_once('/')?;
        let (first, count) = (first.parse().ok()?, count.parse().ok()?);
        (1..=count).contains(&first).then_some(Self { first, count })
    }

    pub fn has(self, index: usize) -> bool {
        index % self.count + 1 == self.first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_take_each_program_once() {
        let shards = ["1/3", "2/3", "3/3"].map(|text| Shard::parse(text).unwrap());
        for index in 0..7 {
            assert_eq!(shards.iter().filter(|shard| shard.has(index)).count(), 1);
        }
        assert!(["0/3", "4/3", "1/0", "3", "a/b"].iter().all(|text| Shard::parse(text).is_none()));
    }
}

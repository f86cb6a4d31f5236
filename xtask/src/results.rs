//! `xb record` keeps a campaign's output in `campaigns/`, and `xb results` makes `docs/results.md` from
//! those files and the benchmarks'.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bsan_bench::markdown;
use bsan_bench::results::{Group, Mode, Results};

const PAGE: &str = "docs/results.md";

struct Campaign {
    /// The words of `./xb` that run it. Joined by `-`, they name its file.
    command: &'static [&'static str],
    title: &'static str,
    introduction: &'static str,
}

/// A longer command comes before one that it begins with.
const CAMPAIGNS: [Campaign; 6] = [
    Campaign {
        command: &["stats"],
        title: "Test programs",
        introduction: "The wrong verdicts are the [known misses](limits.md#known-misses).",
    },
    Campaign {
        command: &["generate"],
        title: "Generated programs",
        introduction: "Cases by the model's verdict. [Method](testing.md#generated-programs).",
    },
    Campaign {
        command: &["ecosystem", "run-pass"],
        title: "rustc's own programs",
        introduction: "[Method](testing.md#rustcs-own-programs).",
    },
    Campaign {
        command: &["ecosystem"],
        title: "Published crates",
        introduction: "[Findings](../tests/findings.md) explains each true report. Those in parking_lot and \
            rayon depend on scheduling.\nThe slowdown is a rough ratio of CPU time, and is blank where the \
            plain tests take under 50 ms. [Method](testing.md#the-ecosystem).",
    },
    Campaign {
        command: &["portability"],
        title: "The toolchain archive",
        introduction: "[Method](testing.md#other-systems-and-compilers).",
    },
    Campaign {
        command: &["mutate"],
        title: "Mutation testing",
        introduction: "The breaks were chosen by reading the code, and tests were added for those that \
            survived. So the share that is caught\nsays little about faults that nobody thought of. \
            [Method](testing.md#mutation-testing).",
    },
];

impl Campaign {
    fn file(&self, root: &Path) -> PathBuf {
        root.join(format!("campaigns/{}.txt", self.command.join("-")))
    }
}

pub fn record(args: &[OsString]) -> Result<()> {
    let is_named =
        |it: &&Campaign| args.get(..it.command.len()).is_some_and(|run| run == it.command);
    let campaign = CAMPAIGNS.iter().find(is_named).with_context(|| {
        let commands = CAMPAIGNS.map(|campaign| campaign.command.join(" "));
        format!("`xb record` takes one of these commands: {}", commands.join(", "))
    })?;
    let mut run = Command::new(std::env::current_exe()?);
    let output = run.args(args).stderr(Stdio::inherit()).output()?;
    let root = crate::root();
    let text = String::from_utf8_lossy(&output.stdout);
    print!("{text}");
    let words: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
    let kept = format!("./xb {}\n{}\n", words.join(" "), worth_keeping(&text, &root));
    fs::write(campaign.file(&root), kept)?;
    ensure!(output.status.success(), "the campaign failed, and is recorded so");
    Ok(())
}

fn worth_keeping(output: &str, root: &Path) -> String {
    // Lines that say where its files went would differ between checkouts.
    let lines = output.lines().filter(|line| !line.contains(&*root.to_string_lossy()));
    // The table counts the hundreds of breaks that were caught.
    let lines = lines.filter(|line| !line.starts_with("caught "));
    lines.collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
}

pub fn write_page(args: &[OsString]) -> Result<()> {
    ensure!(args.is_empty(), "`xb results` takes no arguments");
    let root = crate::root();
    Ok(fs::write(root.join(PAGE), page(&root)?)?)
}

fn page(root: &Path) -> Result<String> {
    let mut page = format!(
        "# Results\n\n`./xb results` writes this page from the files in `bench/results` and `campaigns`.\n\n\
         ## Speed\n\nThe column `plain` is a plain debug build, and the others are ratios to it: `full` is \
         bsan. A ratio can be below 1, since checked\ncode is inlined and lightly optimised. A time varies by \
         about a fifth between runs. [Method](testing.md#benchmarks).\n\n{}",
        markdown::report(&newest_benchmark(root)?)
    );
    for campaign in &CAMPAIGNS {
        let path = campaign.file(root);
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (command, output) = text.split_once('\n').unwrap_or_default();
        page += &format!("\n## {}\n\n{}\n\n    {command}\n", campaign.title, campaign.introduction);
        let lines: Vec<_> = output.lines().collect();
        for block in lines.chunk_by(|a, b| a.starts_with('|') == b.starts_with('|')) {
            let text = block.join("\n");
            page += &match text.trim_matches('\n') {
                "" => continue,
                table if table.starts_with('|') => format!("\n{table}\n"),
                other => format!("\n```text\n{other}\n```\n"),
            };
        }
    }
    Ok(page)
}

/// The newest run that measured the workloads. File names begin with their dates.
fn newest_benchmark(root: &Path) -> Result<Results> {
    let files = fs::read_dir(root.join("bench/results"))?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.sort();
    for file in files.iter().rev() {
        let results = Results::read(file)?;
        if results.runs_of(Group::Workloads, Mode::Full).next().is_some() {
            return Ok(results);
        }
    }
    anyhow::bail!("no file in bench/results has the workloads")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_keeps_its_columns_and_no_path_of_the_checkout() {
        let output = "\n   9  Correct\n  10  Wrong\n\nWritten to /checkout/target\n";
        assert_eq!(worth_keeping(output, Path::new("/checkout")), "   9  Correct\n  10  Wrong");
    }

    #[test]
    fn the_page_is_that_of_the_files() {
        let root = bsan_tests::repository();
        let written = fs::read_to_string(root.join(PAGE)).unwrap();
        assert!(written == page(root).unwrap(), "run `./xb results`");
    }
}

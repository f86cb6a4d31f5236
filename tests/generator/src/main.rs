//! `xb generate`.

use std::num::NonZero;
use std::thread;

use anyhow::{Result, ensure};
use bsan_generator::Theme;
use bsan_generator::campaign::Campaign;
use bsan_tests::compile::Profile;
use bsan_tests::repository;
use clap::Parser;

/// Holds random programs against the textbook model, and shrinks what disagrees
#[derive(Parser)]
#[command(bin_name = "./xb generate")]
struct Arguments {
    /// The least number of cases to run. A case is one path through one program
    #[arg(long, default_value_t = NonZero::new(1000).unwrap())]
    cases: NonZero<usize>,
    /// The seed of the first program. The others follow in order
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Give every program this theme, instead of the one that its seed draws
    #[arg(long)]
    theme: Option<Theme>,
    /// Build in this profile only
    #[arg(long, value_parser = ["debug", "release"])]
    profile: Option<String>,
    /// Batches to check at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// The number of failing programs to shrink, into target/generated
    #[arg(long, default_value_t = 3)]
    shrink: usize,
    /// Print the first program and the model's verdicts, and run nothing
    #[arg(long)]
    show: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let is_wanted =
        |profile: &Profile| arguments.profile.as_ref().is_none_or(|name| name == profile.name());
    let campaign = Campaign {
        seed: arguments.seed.into(),
        theme: arguments.theme,
        cases: arguments.cases.get(),
        profiles: Profile::ALL.into_iter().filter(is_wanted).collect(),
        jobs: arguments.jobs.map_or_else(thread::available_parallelism, Ok)?.get(),
        shrink: arguments.shrink,
        failures: repository().join("target/generated"),
    };
    if arguments.show {
        print!("{}", campaign.show());
        return Ok(());
    }
    let summary = campaign.run()?;
    println!("{summary}");
    let seeds = summary.failing_seeds();
    ensure!(seeds.is_empty(), "bsan and the model disagree on the seeds {seeds:?}");
    Ok(())
}

//! A short campaign with fixed seeds.

use std::path::Path;

use anyhow::Result;
use bsan_generator::Violation;
use bsan_generator::campaign::Campaign;
use bsan_tests::compile::Profile;

#[test]
fn programs_agree_with_the_model() -> Result<()> {
    let campaign = Campaign {
        seed: 0,
        theme: None,
        cases: 800,
        profiles: Profile::ALL.into(),
        jobs: 2,
        shrink: 1,
        failures: Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated"),
    };
    let summary = campaign.run()?;
    let seeds = summary.failing_seeds();
    assert!(seeds.is_empty(), "bsan and the model disagree on the seeds {seeds:?}");
    for verdict in Violation::ALL.map(Some).into_iter().chain([None]) {
        assert!(summary.cases.contains_key(&verdict), "no case gives {verdict:?}:\n{summary}");
    }
    Ok(())
}

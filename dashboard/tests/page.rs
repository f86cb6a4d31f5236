//! Makes pages from invented results, and reads them as text and in Chromium.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const MARKUP: &str = "<img src=x>&\"";

fn run(program: &str, mode: &str, seconds: f64) -> Value {
    let spread = json!({"least": seconds * 0.9, "median": seconds, "most": seconds * 1.2});
    let cost =
        json!({"repeats": 3, "wall_seconds": spread, "cpu_seconds": spread, "peak_mib": spread});
    json!({"group": "workloads", "program": program, "mode": mode, "percent": 100, "measured": cost})
}

fn results(day: u32, architecture: &str, runs: &[Value]) -> Value {
    json!({
        "version": 1, "date": format!("2026-01-{day:02}T00:00:00Z"), "commit": format!("commit{day}"),
        "machine": {"architecture": architecture, "processor": MARKUP, "cores": 2, "load": 0.1},
        "tools": {}, "builds": [], "runs": runs,
    })
}

/// The files' names are not in the order of their dates.
fn inputs() -> TempDir {
    let pair = |name, plain, full| [run(name, "plain", plain), run(name, "full", full)];
    let stopped = json!({"group": "workloads", "program": "sort", "mode": "valgrind", "percent": 100, "failed": "over 9 s"});
    let files = [
        results(3, "x86_64", &[&pair("sort", 2.0, 5.0)[..], &[stopped]].concat()),
        results(2, "x86_64", &[pair("sort", 1.0, 4.0), pair(MARKUP, 1.0, 1.0)].concat()),
        results(1, "x86_64", &[pair("sort", 1.0, 27.0), pair(MARKUP, 1.0, 3.0)].concat()),
        results(4, "aarch64", &pair("sort", 1.0, 7.0)),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("results")).unwrap();
    for (index, file) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("results/{index}.json")), file.to_string()).unwrap();
    }
    let counts = json!({"true_positives": 9000, "true_negatives": 999, "false_positives": 0, "false_negatives": 1});
    let statistics =
        json!({"commit": null, "total": counts, "topics": {"shared": counts}, "wrong": []});
    fs::write(folder.path().join("stats.json"), statistics.to_string()).unwrap();
    folder
}

fn generate(folder: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bsan-dashboard"));
    command.args(["--stats", "stats.json", "--out", "page.html", "results"]);
    command.current_dir(folder).output().unwrap()
}

fn page(folder: &Path) -> String {
    assert!(generate(folder).status.success());
    fs::read_to_string(folder.join("page.html")).unwrap()
}

#[test]
fn each_architecture_shows_its_latest_ratios_and_its_history() {
    let page = page(inputs().path());
    let (arm, intel) = page.rsplit_once("Cost on x86_64").unwrap();
    assert!(arm.contains("sort, full: 7.00×") && !intel.contains("7.00×"));
    for expected in [
        "sort, full: 2.50×",
        "over 9 s",
        "commit1, full: 9.00×",
        "commit2, full: 2.00×",
        "commit3, sort: 2.50×",
        "99.9%",
    ] {
        assert!(intel.contains(expected), "{expected}");
    }
    assert!(!intel.contains("commit3, full"), "a run of some workloads gives no mean");
    assert!(intel.contains("Goals, at commit <code>commit2"));
}

#[test]
fn builds_that_were_measured_apart_are_shown_and_judged() {
    let edit = |mode, seconds| {
        let mut run = run("semver", mode, seconds);
        run["group"] = "line-changed".into();
        run
    };
    let mut file =
        results(5, "x86_64", &[edit("plain", 2.0), edit("full", 7.0), edit("asan", 3.0)]);
    file["version"] = 2.into();
    let folder = inputs();
    fs::write(folder.path().join("results/builds.json"), file.to_string()).unwrap();
    let page = page(folder.path());
    for expected in [
        "Builds after a line is changed",
        "semver, full: 3.50×",
        "semver, asan: 1.50×",
        "commit5, semver: 3.50×",
        "3.50 (semver), at <code>commit5",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn a_damaged_file_is_named_and_the_old_page_stays() {
    let folder = inputs();
    let old = page(folder.path());
    fs::write(folder.path().join("results/cut.json"), "{\"version\": 1, ").unwrap();
    let output = generate(folder.path());
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cut.json")
    );
    assert_eq!(fs::read_to_string(folder.path().join("page.html")).unwrap(), old);
}

/// Appended to the page, to tell how it was laid out.
const PROBE: &str = r#"<script>
onload = () => {
  const box = element => element.getBoundingClientRect();
  const dots = [...document.querySelectorAll("details[open] circle")];
  const inside = (a, b) => a.width > 0 && a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  document.title = JSON.stringify({
    dots: dots.filter(dot => inside(box(dot), box(dot.ownerSVGElement))).length,
    fetches: document.querySelectorAll("[src], link, object").length + performance.getEntriesByType("resource").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
  });
};
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn chromium_draws_the_page_and_fetches_nothing() {
    let folder = inputs();
    let probed = folder.path().join("probed.html");
    fs::write(&probed, page(folder.path()) + PROBE).unwrap();
    for width in [500, 1200] {
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ]);
        chromium.args(["--disable-background-networking", "--disable-component-update"]);
        chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]);
        // SAFETY: it has no preconditions.
        chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        let output =
            chromium.arg(format!("--window-size={width},900")).arg(&probed).output().unwrap();
        let dom = String::from_utf8(output.stdout).unwrap();
        let title = dom.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
        let (title, _) =
            title.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        assert_eq!(title, r#"{"dots":3,"fetches":0,"overflows":false}"#);
        assert!(dom.contains("<th>&lt;img src=x&gt;&amp;\"</th>"));
    }
}

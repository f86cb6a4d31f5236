//! Which checks are on. `BSAN_OPTIONS` decides, or else `bsan.toml`, or else the default.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::checks::Switch;
use serde_json::Value;

use crate::options;

/// A bit for each switch that `bsan.toml` turns from its default.
static TURNED: AtomicU8 = AtomicU8::new(0);

pub fn is_on(switch: Switch) -> bool {
    let is_turned = TURNED.load(Relaxed) >> switch as u8 & 1 != 0;
    options::get().switches[switch as usize].unwrap_or(switch.is_on_by_default() != is_turned)
}

/// They come among the suppressions, in an entry of their own. Returns whether there were any.
pub(crate) fn take_from(rules: &[u8]) -> bool {
    const KEY: &str = "switches";
    // A baseline may be long, and most programs have no switches.
    if !rules.windows(KEY.len()).any(|part| part == KEY.as_bytes()) {
        return false;
    }
    let rules = serde_json::from_slice::<Vec<Value>>(rules).unwrap_or_default();
    for switch in Switch::ALL {
        let mut stated = rules.iter().filter_map(|rule| rule[KEY][switch.name()].as_bool());
        if stated.any(|is_on| is_on != switch.is_on_by_default()) {
            TURNED.fetch_or(1 << switch as u8, Relaxed);
        }
    }
    true
}

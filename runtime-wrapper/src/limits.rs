//! The limits on a process's memory, which would count the reserved regions.
//!
//! The kernel is given each with their size added, and the program sees it without.

use bsan_abi::memory::REGIONS;
use libc::{RLIM_INFINITY, rlimit};

use crate::system::system_call;

const LIMITED: [u32; 2] = [libc::RLIMIT_AS, libc::RLIMIT_DATA];

const RESERVED: u64 = {
    let (mut total, mut index) = (0, 0);
    while index < REGIONS.len() {
        total += REGIONS[index].end - REGIONS[index].start;
        index += 1;
    }
    total as u64
};

fn added(limit: u64) -> u64 {
    limit.saturating_add(RESERVED)
}

fn removed(limit: u64) -> u64 {
    limit.checked_sub(RESERVED).filter(|_| limit != RLIM_INFINITY).unwrap_or(limit)
}

fn convert(resource: u32, limit: rlimit, change: fn(u64) -> u64) -> rlimit {
    match LIMITED.contains(&resource) {
        true => rlimit { rlim_cur: change(limit.rlim_cur), rlim_max: change(limit.rlim_max) },
        false => limit,
    }
}

pub fn for_kernel(resource: u32, limit: rlimit) -> rlimit {
    convert(resource, limit, added)
}

pub fn for_program(resource: u32, limit: rlimit) -> rlimit {
    convert(resource, limit, removed)
}

/// Raises the soft limits that the process began with, as far as the hard ones allow.
pub fn make_room() {
    change_soft_limits(|limit| if limit < RESERVED { added(limit) } else { limit });
}

/// Goes before `exec`. The hard limits stay, so that a checked program can make room again.
pub fn give_room_back() {
    change_soft_limits(removed);
}

#[inline(always)]
fn change_soft_limits(change: impl Fn(u64) -> u64) {
    for resource in LIMITED {
        let mut limit = rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls are given a valid struct.
        unsafe {
            system_call(
                libc::SYS_getrlimit,
                [resource as usize, &raw mut limit as usize, 0, 0, 0, 0],
            );
            let wanted = change(limit.rlim_cur);
            if wanted != limit.rlim_cur {
                limit.rlim_cur = wanted;
                let arguments = [resource as usize, &raw const limit as usize, 0, 0, 0, 0];
                system_call(libc::SYS_setrlimit, arguments);
            }
        }
    }
}

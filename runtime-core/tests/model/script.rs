//! Random scripts. Every step makes sense in any state, so that shrinking can drop any of them.

use std::ops::Range;

use bsan_core::testing::THREADS;
use bsan_textbook::{Access, Kind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;

const MAX_STEPS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Never,
    /// At each [`Step::Collect`].
    Scripted,
    /// After every step.
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub enum Via {
    /// Counts back from the newest live pointer, and wraps around.
    Live(usize),
    Wildcard,
}

#[derive(Clone, Copy, Debug)]
pub enum Offset {
    /// Ranges that share their ends interact far more than independent ones would.
    Landmark(usize),
    /// It wraps around.
    Any(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Bytes {
    All,
    Between(Offset, Offset),
    Few(Offset, usize),
    PastTheEnd(Offset),
}

#[derive(Clone, Debug)]
pub enum Cells {
    None,
    All,
    /// The part of the pointee that lies between each pair of these offsets.
    Between(Vec<Offset>),
}

#[derive(Clone, Debug)]
pub enum Step {
    Access {
        via: Via,
        access: Access,
        bytes: Bytes,
    },
    /// Accesses to successive pieces, as a loop makes. It leaves a gap after each if it `skips`.
    Walk {
        via: Via,
        access: Access,
        bytes: Bytes,
        pieces: usize,
        skips: bool,
    },
    /// If `replaces`, the parent's pointer is forgotten, as a temporary's would be.
    Retag {
        via: Via,
        kind: Kind,
        protected: bool,
        bytes: Bytes,
        cells: Cells,
        replaces: bool,
    },
    /// Repeats an earlier access or retag, as a loop does. Each reference but the last is dropped.
    Again {
        back: usize,
        times: usize,
    },
    /// The next steps are another thread's.
    Switch(usize),
    /// The thread uses other allocations, which share its nursery.
    Elsewhere,
    /// Counts back from the newest protector, and ends the innermost call of that one's thread.
    Release(usize),
    Forget(usize),
    Expose(usize),
    /// The budget for wildcards runs out. From then on only false reports count.
    GiveUp,
    Free(Via),
    Collect {
        major: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Script {
    pub size: usize,
    landmarks: Vec<usize>,
    pub has_wildcards: bool,
    pub steps: Vec<Step>,
}

impl Script {
    pub fn offset(&self, offset: Offset) -> usize {
        match offset {
            Offset::Landmark(index) => {
                // The history's spans end at 64 and 1024.
                let fixed = [0, self.size, 64, 1024];
                *fixed.iter().chain(&self.landmarks).nth(index).unwrap() % (self.size + 1)
            }
            Offset::Any(at) => at % (self.size + 1),
        }
    }

    pub fn range(&self, bytes: Bytes) -> Range<usize> {
        match bytes {
            Bytes::All => 0..self.size,
            Bytes::Between(one, other) => {
                let (one, other) = (self.offset(one), self.offset(other));
                one.min(other)..one.max(other)
            }
            Bytes::Few(at, count) => self.offset(at)..self.size.min(self.offset(at) + count),
            Bytes::PastTheEnd(at) => self.offset(at)..self.size + 1,
        }
    }
}

pub struct Profile {
    pub sizes: Range<usize>,
    pub wildcards: bool,
    /// Mostly shared references with cells, and repeats, as when threads share an object.
    pub sharing: bool,
    /// Mostly mutable references, each made from the last, as in a chain of calls.
    pub nesting: bool,
}

impl Profile {
    pub fn scripts(&self) -> impl Strategy<Value = Script> + use<> {
        let has_wildcards = self.wildcards;
        let steps = vec(step(self), 1..MAX_STEPS);
        (steps, self.sizes.clone(), vec(0..self.sizes.end, 4)).prop_map(
            move |(steps, size, landmarks)| Script { size, landmarks, has_wildcards, steps },
        )
    }
}

fn step(profile: &Profile) -> BoxedStrategy<Step> {
    let (max_size, has_wildcards) = (profile.sizes.end, profile.wildcards);
    let favour = if profile.sharing { 12 } else { 1 };
    let offset = prop_oneof![4 => (0..8usize).prop_map(Offset::Landmark), 1 => (0..max_size).prop_map(Offset::Any)];
    let bytes = prop_oneof![
        8 => Just(Bytes::All),
        12 => (offset.clone(), offset.clone()).prop_map(|(one, other)| Bytes::Between(one, other)),
        8 => (offset.clone(), 1..9usize).prop_map(|(at, count)| Bytes::Few(at, count)),
        1 => offset.clone().prop_map(Bytes::PastTheEnd),
    ]
    .boxed();
    let nesting = if profile.nesting { 6 } else { 1 };
    let back = prop_oneof![nesting => 0..2usize, 1 => 0..MAX_STEPS].boxed();
    let via = (back.clone(), 0..4)
        .prop_map(
            move |(back, die)| {
                if has_wildcards && die == 3 { Via::Wildcard } else { Via::Live(back) }
            },
        )
        .boxed();
    let access = select(&[Access::Read, Access::Write][..]);
    let kind = prop_oneof![2 * nesting => Just(Kind::Mutable), 2 * favour => Just(Kind::Shared), 1 => Just(Kind::Box)];
    let cells = prop_oneof![5 * nesting => Just(Cells::None), 1 => Just(Cells::All), 2 * favour - 1 => vec(offset, 2..6).prop_map(Cells::Between)];
    let sometimes = || prop::bool::weighted(0.3);
    let retag = (via.clone(), kind, sometimes(), bytes.clone(), cells, sometimes()).prop_map(
        |(via, kind, protected, bytes, cells, replaces)| Step::Retag {
            via,
            kind,
            protected,
            bytes,
            cells,
            replaces,
        },
    );
    let single = (via.clone(), access.clone(), bytes.clone())
        .prop_map(|(via, access, bytes)| Step::Access { via, access, bytes });
    let walk = (via.clone(), access, bytes, 2..16usize, any::<bool>()).prop_map(
        |(via, access, bytes, pieces, skips)| Step::Walk { via, access, bytes, pieces, skips },
    );
    let again = (0..8usize, 1..8usize).prop_map(|(back, times)| Step::Again { back, times });
    let mut choices = vec![
        (12, single.boxed()),
        (12, retag.boxed()),
        (2 * favour, again.boxed()),
        (3, back.clone().prop_map(Step::Release).boxed()),
        (1 + nesting, back.clone().prop_map(Step::Forget).boxed()),
        (2, (0..THREADS).prop_map(Step::Switch).boxed()),
        (1, Just(Step::Elsewhere).boxed()),
        (2, any::<bool>().prop_map(|major| Step::Collect { major }).boxed()),
        (if max_size > 64 { 5 } else { 1 }, walk.boxed()),
        (1, via.prop_map(Step::Free).boxed()),
    ];
    if has_wildcards {
        let expose = prop_oneof![15 => back.prop_map(Step::Expose), 1 => Just(Step::GiveUp)];
        choices.push((5, expose.boxed()));
    }
    Union::new_weighted(choices).boxed()
}

//! Which bytes of a pointee lie in an `UnsafeCell`.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bsan_abi::CellLayout;

type Ranges = Box<[Range<usize>]>;

const PAGE: usize = 1024;
/// Filled in order and never changed, so that readers need no lock.
static LAYOUTS: [OnceLock<Box<[OnceLock<Ranges>]>>; PAGE] = [const { OnceLock::new() }; PAGE];
static COUNT: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout([u8; 3]);

impl Layout {
    pub const ALL_CELL: Layout = Layout([0; 3]);

    #[inline(always)]
    fn numbered(number: usize) -> Layout {
        let [low, middle, high, ..] = number.to_le_bytes();
        Layout([low, middle, high])
    }

    #[inline(always)]
    fn number(self) -> usize {
        let [low, middle, high] = self.0;
        u32::from_le_bytes([low, middle, high, 0]) as usize
    }

    /// Past a million layouts, every byte counts as a cell.
    pub fn new(ranges: Ranges) -> Layout {
        let index = COUNT.fetch_add(1, Relaxed) as usize;
        let Some(page) = LAYOUTS.get(index / PAGE) else { return Self::ALL_CELL };
        page.get_or_init(|| (0..PAGE).map(|_| OnceLock::new()).collect())[index % PAGE]
            .get_or_init(|| ranges);
        Self::numbered(index + 1)
    }

    /// # Safety
    /// `layout` is null, or the pass made it and its ranges follow it.
    #[inline(always)]
    pub unsafe fn from_pass(layout: *const CellLayout) -> Layout {
        // SAFETY: the caller's promise.
        let Some(header) = (unsafe { layout.as_ref() }) else { return Self::ALL_CELL };
        match header.copy.load(Acquire) {
            // SAFETY: the caller's promise.
            0 => unsafe { Self::copy(layout) },
            copy => Self::numbered(copy),
        }
    }

    #[cold]
    unsafe fn copy(layout: *const CellLayout) -> Layout {
        // SAFETY: as for `from_pass`, and it is not null.
        let (header, pairs) = unsafe {
            (
                &*layout,
                std::slice::from_raw_parts(
                    layout.add(1).cast::<[usize; 2]>(),
                    (*layout).count as usize,
                ),
            )
        };
        let copy = Self::new(
            pairs.iter().map(|&[offset, length]| offset..offset.saturating_add(length)).collect(),
        );
        header.copy.store(copy.number(), Release);
        copy
    }

    #[inline(always)]
    fn ranges(self) -> &'static [Range<usize>] {
        static EVERYTHING: Range<usize> = 0..usize::MAX;
        let find = |index: usize| LAYOUTS[index / PAGE].get()?[index % PAGE].get();
        self.number()
            .checked_sub(1)
            .and_then(find)
            .map_or(std::slice::from_ref(&EVERYTHING), |ranges| ranges)
    }

    /// Whether, of the bytes that an inner pointee has at `offset`, each cell here is one there too.
    #[inline(never)]
    pub fn has_no_other_cells(self, inner: Layout, offset: usize, size: usize) -> bool {
        let mut theirs = inner.ranges();
        let ours = self.ranges().iter().take_while(|cell| cell.start < offset + size);
        ours.filter(|cell| cell.end > offset).all(|cell| {
            let (start, end) = (cell.start.saturating_sub(offset), (cell.end - offset).min(size));
            while theirs.first().is_some_and(|other| other.end < end) {
                theirs = &theirs[1..];
            }
            theirs.first().is_some_and(|other| other.start <= start)
        })
    }

    /// Where the plain bytes from an offset on end. At most the offset, if that is in a cell.
    #[inline(always)]
    pub fn end_of_plain(self, offset: usize) -> usize {
        let ranges = self.ranges();
        ranges
            .get(ranges.partition_point(|cell| cell.end <= offset))
            .map_or(usize::MAX, |cell| cell.start)
    }

    /// The parts of `bytes` that lie in `pointee` and in no cell.
    #[inline(always)]
    pub fn plain_parts(
        self,
        pointee: Range<usize>,
        bytes: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let (mut at, end) = (bytes.start.max(pointee.start), bytes.end.min(pointee.end));
        let ranges = self.ranges();
        let first = ranges.partition_point(|cell| cell.end.saturating_add(pointee.start) <= at);
        let cells = ranges[first..]
            .iter()
            .map(move |cell| cell.start + pointee.start..cell.end.saturating_add(pointee.start));
        let parts = cells.chain(std::iter::once(usize::MAX..usize::MAX)).map_while(move |cell| {
            (at < end).then(|| std::mem::replace(&mut at, cell.end)..cell.start.min(end))
        });
        parts.filter(|part| !part.is_empty())
    }
}

//! Which bytes of a pointee lie in an `UnsafeCell`.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use bsan_abi::CellLayout;

type Ranges = Box<[Range<usize>]>;

/// Nearly every type is smaller than this, and can be asked about a word's worth of bytes at a time.
const MAPPED: usize = 2048;
const WORD: usize = u64::BITS as usize;

/// An operation on many elements of a slice takes all but this many plain parts for cells.
const MAX_REPEATED_PARTS: usize = 8;

struct Cells {
    ranges: Ranges,
    /// The ranges repeat after this many bytes, unless it is zero.
    period: usize,
    /// The first few outer layouts, offsets and sizes that had no cells but these.
    fits_in: [AtomicU64; 6],
    /// A bit for each of the first bytes.
    map: [u64; MAPPED / WORD + 1],
}

/// Filled in order and never changed, so that readers need no lock. Zero is for [`Layout::ALL_CELL`].
static LAYOUTS: [AtomicPtr<Cells>; 1 << 20] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
static COUNT: AtomicU32 = AtomicU32::new(0);

/// A bit for each of the bytes that lies in the word's worth from `base`.
#[inline(always)]
fn bits_of(bytes: &Range<usize>, base: usize) -> u64 {
    let from = |at: usize| u64::MAX.unbounded_shl(at.saturating_sub(base).min(WORD) as u32);
    from(bytes.start) & !from(bytes.end)
}

/// The cells that end after an offset, in order.
#[inline(always)]
fn cells_from(
    ranges: &[Range<usize>],
    period: usize,
    offset: usize,
) -> impl Iterator<Item = Range<usize>> {
    let mut base = if period == 0 { 0 } else { offset - offset % period };
    let mut index = ranges.partition_point(|cell| cell.end <= offset - base);
    std::iter::from_fn(move || {
        if index == ranges.len() && period != 0 {
            (base, index) = (base.checked_add(period)?, 0);
        }
        let cell = ranges.get(index)?;
        index += 1;
        Some(cell.start.saturating_add(base)..cell.end.saturating_add(base))
    })
}

#[cold]
fn mask_of(ranges: &[Range<usize>], period: usize, base: usize) -> u64 {
    cells_from(ranges, period, base)
        .take_while(|cell| cell.start < base + WORD)
        .fold(0, |mask, cell| mask | bits_of(&cell, base))
}

impl Cells {
    /// A bit for each byte from an offset on that is in a cell.
    #[inline(always)]
    fn mask(&self, offset: usize) -> u64 {
        if offset >= MAPPED {
            return mask_of(&self.ranges, self.period, offset);
        }
        let [low, high] = [0, 1].map(|next| u128::from(self.map[offset / WORD + next]));
        ((high << WORD | low) >> (offset % WORD)) as u64
    }
}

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
    pub fn new(ranges: Ranges, period: usize) -> Layout {
        let number = COUNT.fetch_add(1, Relaxed) as usize + 1;
        let Some(place) = LAYOUTS.get(number) else {
            bsan_report::limits::note_limit(bsan_report::limits::Limit::Layouts);
            return Self::ALL_CELL;
        };
        let map = std::array::from_fn(|index| mask_of(&ranges, period, index * WORD));
        let cells = Box::new(Cells { ranges, period, fits_in: Default::default(), map });
        place.store(Box::into_raw(cells), Release);
        Self::numbered(number)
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
            header.period as usize,
        );
        header.copy.store(copy.number(), Release);
        copy
    }

    /// None if every byte is a cell.
    #[inline(always)]
    fn cells(self) -> Option<&'static Cells> {
        // SAFETY: it is null or came from a box, which is never freed.
        unsafe { LAYOUTS[self.number() % LAYOUTS.len()].load(Acquire).as_ref() }
    }

    #[inline(always)]
    fn cells_from(self, offset: usize) -> impl Iterator<Item = Range<usize>> {
        static EVERYTHING: Range<usize> = 0..usize::MAX;
        let everything = (std::slice::from_ref(&EVERYTHING), 0);
        let (ranges, period) = self.cells().map_or(everything, |it| (&it.ranges, it.period));
        cells_from(ranges, period, offset)
    }

    #[inline(always)]
    pub fn repeats(self) -> bool {
        self.cells().is_some_and(|cells| cells.period != 0)
    }

    /// How many plain parts one operation may visit.
    #[inline(always)]
    fn max_parts(self) -> usize {
        if self.repeats() { MAX_REPEATED_PARTS } else { usize::MAX }
    }

    /// A bit for each byte from `base` on that lies in `pointee` and in no cell.
    #[inline(always)]
    pub fn plain_mask(self, pointee: Range<usize>, base: usize) -> u64 {
        let Some(cells) = self.cells() else { return 0 };
        let before = pointee.start.saturating_sub(base).min(WORD) as u32;
        bits_of(&pointee, base)
            & !cells.mask(base.saturating_sub(pointee.start)).unbounded_shl(before)
    }

    /// A bit for each byte from an offset on that is in a cell.
    #[inline(always)]
    pub fn cell_mask(self, offset: usize) -> u64 {
        self.cells().map_or(u64::MAX, |cells| cells.mask(offset))
    }

    /// Whether, of the bytes that an inner pointee has at `offset`, each cell here is one there too.
    #[inline(always)]
    pub fn has_no_other_cells(self, inner: Layout, offset: usize, size: usize) -> bool {
        match size <= WORD {
            true => {
                (self.cell_mask(offset) & !inner.cell_mask(0)).trailing_zeros() as usize >= size
            }
            false => self.fits_large(inner, offset, size),
        }
    }

    #[inline(never)]
    fn fits_large(self, inner: Layout, offset: usize, size: usize) -> bool {
        const BITS: u32 = 20;
        let Some(cells) = inner.cells().filter(|_| (offset | size) >> BITS == 0) else {
            return self.compare_cells(inner, offset, size);
        };
        // It is never zero, as an empty slot is.
        let placing = (((self.number() + 1) << BITS | offset) << BITS | size) as u64;
        if cells.fits_in.iter().any(|slot| slot.load(Relaxed) == placing) {
            return true;
        }
        let fits = self.compare_cells(inner, offset, size);
        if fits && let Some(slot) = cells.fits_in.iter().find(|slot| slot.load(Relaxed) == 0) {
            slot.store(placing, Relaxed);
        }
        fits
    }

    fn compare_cells(self, inner: Layout, offset: usize, size: usize) -> bool {
        let ours = self.cells_from(offset).take_while(|cell| cell.start < offset + size);
        ours.enumerate().all(|(count, cell)| {
            let (start, end) = (cell.start.saturating_sub(offset), (cell.end - offset).min(size));
            let covers = |other: Range<usize>| other.start <= start && end <= other.end;
            count < self.max_parts() && inner.cells_from(start).next().is_some_and(covers)
        })
    }

    /// Whether none of these bytes is in a cell.
    #[inline(always)]
    pub fn is_all_plain(self, offset: usize, size: usize) -> bool {
        match size <= WORD {
            true => self.cell_mask(offset).trailing_zeros() as usize >= size,
            false => self.cells_from(offset).next().is_none_or(|cell| cell.start >= offset + size),
        }
    }

    /// The parts of `bytes` that lie in `pointee` and in no cell.
    #[inline(always)]
    pub fn plain_parts(
        self,
        pointee: Range<usize>,
        bytes: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let (mut at, end) = (bytes.start.max(pointee.start), bytes.end.min(pointee.end));
        let cells = self
            .cells_from(at - pointee.start)
            .map(move |cell| cell.start + pointee.start..cell.end.saturating_add(pointee.start));
        let parts = cells.chain(std::iter::once(usize::MAX..usize::MAX)).map_while(move |cell| {
            (at < end).then(|| std::mem::replace(&mut at, cell.end)..cell.start.min(end))
        });
        parts.filter(|part| !part.is_empty()).take(self.max_parts())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Some lie past the bytes that are mapped.
    fn cells() -> impl Strategy<Value = Vec<Range<usize>>> {
        proptest::collection::btree_set(0..MAPPED + 400, 0..60).prop_map(|edges| {
            Vec::from_iter(edges).chunks_exact(2).map(|pair| pair[0]..pair[1]).collect()
        })
    }

    fn is_cell(cells: &[Range<usize>], offset: usize) -> bool {
        cells.iter().any(|cell| cell.contains(&offset))
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_mask_has_the_plain_bytes(cells in cells(), start in 0..200_usize, size in MAPPED..MAPPED + 400) {
            let (layout, pointee) = (Layout::new(cells.clone().into(), 0), start..start + size);
            for base in (0..pointee.end + 2 * WORD).step_by(37) {
                let is_plain = |at| pointee.contains(&at) && !is_cell(&cells, at - start);
                let expected: u64 = (0..WORD).map(|bit| u64::from(is_plain(base + bit)) << bit).sum();
                prop_assert_eq!(layout.plain_mask(pointee.clone(), base), expected);
            }
        }
    }

    #[test]
    fn the_cells_of_an_element_repeat_through_a_slice() {
        let (slice, pointee) = (Layout::new([0..2, 6..12].into(), 12), 5..5 + 12_000);
        for base in [0, 5, 100, MAPPED + 7, 11_990] {
            let is_plain = |at| pointee.contains(&at) && (2..6).contains(&((at - 5) % 12));
            let expected: u64 = (0..WORD).map(|bit| u64::from(is_plain(base + bit)) << bit).sum();
            assert_eq!(slice.plain_mask(pointee.clone(), base), expected);
        }
        assert_eq!(
            Vec::from_iter(slice.plain_parts(pointee.clone(), 6008..6021)),
            [6008..6011, 6019..6021]
        );
        assert_eq!(slice.plain_parts(pointee.clone(), pointee).count(), MAX_REPEATED_PARTS);
        assert!(slice.is_all_plain(6003, 3) && !slice.is_all_plain(6003, 4));
        let element = Layout::new([0..2, 6..12].into(), 0);
        assert!(slice.has_no_other_cells(element, 6000, 12));
        assert!(!slice.has_no_other_cells(element, 6001, 12));
    }

    #[test]
    fn a_field_fits_only_where_it_did() {
        let [outer, other, field] = [[80..120, 200..240], [80..160, 200..240], [0..40, 320..360]]
            .map(|cells| Layout::new(cells.into(), 0));
        for _ in 0..2 {
            assert!(outer.has_no_other_cells(field, 80, 80));
            assert!(!outer.has_no_other_cells(field, 40, 80));
            assert!(!outer.has_no_other_cells(field, 80, 160));
            assert!(!other.has_no_other_cells(field, 80, 80));
            assert!(!outer.has_no_other_cells(field, 0, 80 << 20 | 80));
        }
    }
}

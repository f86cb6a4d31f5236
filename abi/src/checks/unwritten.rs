//! Bytes that were never written.
//!
//! New memory is filled with [`FILL`], so a value without that byte needs no second look. It is also
//! *marked*: the shadow slot of a word with such bytes has [`TAG`] for its provenance, and in its value
//! [`FILL`] for each of them. So whatever clears, copies or forgets provenance does the same for marks.

use crate::Provenance;

/// No text has it where a character starts, and a word of them is no address.
pub const FILL: u8 = 0xb5;

/// Like [`Provenance::STRIPPED`], it locates the header of [`Provenance::UNKNOWN`] and is treated alike.
pub const TAG: Provenance = Provenance(2 << 32);

/// One in each of the lowest bytes of a word.
pub const fn ones(size: u64) -> u64 {
    (u64::MAX / 0xff) >> (64 - 8 * size)
}

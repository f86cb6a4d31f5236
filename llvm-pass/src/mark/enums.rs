//! Finds the enums for which rustc emits the wrong variant's retag.
//!
//! When it builds an enum in registers, it takes the discriminant for the variant's index. So a raw
//! pointer or an integer may be retagged as another variant's reference, in IR that looks like any
//! reborrow. Only the debug information shows that a module has such a type.

use hashbrown::HashSet;

use super::pointees::field_at;
use crate::ir::DebugType;

/// A tag and a pointer.
const SIZE_IN_REGISTERS: u64 = 16;
const PAYLOAD: u64 = 8;

/// The sizes of the retags that may be wrong in a module whose functions have these types.
pub fn doubtful_sizes(types: impl Iterator<Item = DebugType>) -> HashSet<u64> {
    let candidates: HashSet<_> = types.filter(|ty| ty.size() == SIZE_IN_REGISTERS).collect();
    let mut sizes = HashSet::new();
    for variants in candidates.into_iter().filter_map(DebugType::tagged_variants) {
        for &(tag, variant) in &variants {
            let is_unborrowed = referent(variant).is_none() && !variant.members().is_empty();
            let mistaken = variants.get(tag as usize).filter(|_| is_unborrowed);
            sizes.extend(mistaken.and_then(|&(_, other)| referent(other)).map(DebugType::size));
        }
    }
    sizes
}

/// What a variant's reference or box points to.
fn referent(variant: DebugType) -> Option<DebugType> {
    field_at(variant, PAYLOAD).filter(|ty| ty.is_pointer() && !ty.name().starts_with('*'))?.base()
}

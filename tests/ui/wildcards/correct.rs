//! A pointer cast from an integer may stand for any exposed pointer.

include!("../../support/cases.rs");

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

fn block() -> *mut u32 {
    Box::into_raw(Box::new(1))
}

/// Covers wild-1.
fn round_trips() {
    fn double(value: &mut u32) {
        *value *= 2;
    }
    let address = block() as usize;
    unsafe {
        assert_eq!(*(address as *const u32), 1);
        *(address as *mut u32) = 4;
        double(&mut *(address as *mut u32));
        assert_eq!(*Box::from_raw(address as *mut u32), 8);
    }
}

/// Covers wild-1: a local and a static, through the named functions.
fn round_trips_off_the_heap() {
    static STEP: u32 = 5;
    let mut total = 1u32;
    let total_at = (&raw mut total).expose_provenance();
    let step_at = (&raw const STEP).expose_provenance();
    unsafe { *with_exposed_provenance_mut::<u32>(total_at) += *with_exposed_provenance::<u32>(step_at) };
    assert_eq!(total, 6);
}

/// Covers wild-2.
fn arithmetic_from_elsewhere() {
    let (target, other) = (block() as usize, block() as usize);
    let from_beyond = ((target + 4096) as *const u32).wrapping_byte_sub(4096);
    let from_null = with_exposed_provenance::<u32>(0).wrapping_byte_add(target);
    let from_other = (other as *const u32).wrapping_byte_add(target.wrapping_sub(other));
    assert_eq!(unsafe { *from_beyond + *from_null + *from_other }, 3);
}

/// Covers wild-3: only the newer tag lets the child be used afterwards.
fn needs_the_newer_tag() {
    let parent = block();
    let address = parent as usize;
    let child = unsafe { &mut *parent };
    observe(child as *mut u32 as usize);
    unsafe { *(address as *mut u32) = 2 };
    *child += 1;
    assert_eq!(*child, 3);
}

/// Covers wild-3: only the older tag may write.
fn needs_the_older_tag() {
    let parent = block();
    let address = parent as usize;
    observe(unsafe { &*parent } as *const u32 as usize);
    unsafe { *(address as *mut u32) = 2 };
    assert_eq!(unsafe { *parent }, 2);
}

/// Covers wild-4: each sibling in turn is the one that is used.
fn any_exposed_sibling() {
    for chosen in 0..3 {
        let parent = block();
        let siblings = [(); 3].map(|()| unsafe { &mut *parent } as *mut u32);
        let addresses = siblings.map(|sibling| sibling as usize);
        unsafe {
            *(addresses[0] as *mut u32) = 2;
            *siblings[chosen] += 1;
            assert_eq!(*parent, 3);
        }
    }
}

/// Covers wild-4: a node between two exposed ones.
fn intermediate_node() {
    let top = block();
    let address = top as usize;
    let middle = unsafe { &mut *top };
    observe(&mut *middle as *mut u32 as usize);
    unsafe { *(address as *mut u32) = 2 };
    *middle += 1;
    assert_eq!(*middle, 3);
}

/// Covers wild-7.
fn write_once_the_protector_ends() {
    fn inspect(argument: &mut u32, alias: *const u32) -> usize {
        observe(unsafe { *alias });
        argument as *mut u32 as usize
    }
    let owner = block();
    let address = inspect(unsafe { &mut *owner }, owner);
    unsafe { *(address as *mut u32) = 2 };
    assert_eq!(unsafe { *owner }, 2);
}

/// Covers wild-14.
fn chain_written_newest_first() {
    let owner = block();
    let oldest = unsafe { &mut *(owner as usize as *mut u32) };
    let middle = unsafe { &mut *(oldest as *mut u32 as usize as *mut u32) };
    let newest = unsafe { &mut *(middle as *mut u32 as usize as *mut u32) };
    *newest += 1;
    *middle += 1;
    *oldest += 1;
    assert_eq!(unsafe { *owner }, 4);
}

/// Covers wild-17.
fn returned_wildcard_reborrow() {
    fn launder(argument: &mut u32) -> &mut u32 {
        let again = unsafe { &mut *(argument as *mut u32 as usize as *mut u32) };
        *again = 2;
        again
    }
    let mut value = 1;
    *launder(&mut value) += 1;
    assert_eq!(value, 3);
}

/// Covers wild-19.
fn both_siblings_after_ambiguous_write() {
    let parent = block();
    let (left, right) = unsafe { (&mut *parent as *mut u32, &mut *parent as *mut u32) };
    observe(left as usize);
    unsafe {
        *(right as usize as *mut u32) = 2;
        assert_eq!(*left + *right, 4);
    }
}

/// Covers wild-20.
fn sibling_that_a_protector_ruled_out() {
    fn store(argument: &mut u32) {
        unsafe { *(argument as *mut u32 as usize as *mut u32) = 2 };
    }
    let parent = block();
    let sibling = unsafe { &mut *parent } as *mut u32;
    observe(sibling as usize);
    store(unsafe { &mut *parent });
    assert_eq!(unsafe { *sibling }, 2);
}

/// Covers wild-21.
fn kept_unfrozen_by_a_newer_child() {
    let owner = block();
    let address = owner as usize;
    let writer = unsafe { &mut *owner };
    *writer = 2;
    let reader = unsafe { &mut *(address as *mut ()) } as *mut ();
    observe(&mut *writer as *mut u32 as usize);
    let seen = unsafe { *reader.cast::<u32>() };
    *writer = seen + 1;
    assert_eq!(*writer, 3);
}

/// A list whose links are the exclusive or of two addresses.
fn xor_linked_list() {
    struct Node {
        link: usize,
        value: u32,
    }
    let (mut head, mut tail) = (0, 0);
    for value in 1..=50 {
        let node = Box::into_raw(Box::new(Node { link: tail, value })) as usize;
        match unsafe { (tail as *mut Node).as_mut() } {
            Some(last) => last.link ^= node,
            None => head = node,
        }
        tail = node;
    }
    let (mut previous, mut total) = (0, 0);
    while head != 0 {
        let node = unsafe { Box::from_raw(head as *mut Node) };
        total += node.value;
        (previous, head) = (head, node.link ^ previous);
    }
    assert_eq!(total, 1275);
}

/// Aligning by integer arithmetic, again and again in one block.
fn bump_allocation() {
    let mut arena = vec![0u8; 4096];
    let mut next = arena.as_mut_ptr() as usize + 1;
    let mut slots = Vec::new();
    for value in 0..200u64 {
        next = next.next_multiple_of(8);
        let slot = unsafe { &mut *(next as *mut u64) };
        *slot = value;
        slots.push(slot);
        next += 9;
    }
    slots.iter_mut().for_each(|slot| **slot += 1);
    assert_eq!(slots.iter().map(|slot| **slot).sum::<u64>(), 20100);
}

cases![
    round_trips,
    round_trips_off_the_heap,
    arithmetic_from_elsewhere,
    needs_the_newer_tag,
    needs_the_older_tag,
    any_exposed_sibling,
    intermediate_node,
    write_once_the_protector_ends,
    chain_written_newest_first,
    returned_wildcard_reborrow,
    both_siblings_after_ambiguous_write,
    sibling_that_a_protector_ruled_out,
    kept_unfrozen_by_a_newer_child,
    xor_linked_list,
    bump_allocation,
];
